"""The Checks screen, and saving a conversation as a scenario."""
