"""Publishing, history, whether a change reached a turn, and import and export."""
