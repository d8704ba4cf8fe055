"""The list of skills and other files."""
