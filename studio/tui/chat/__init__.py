"""The chat: transcript, input, route preview and settings."""
