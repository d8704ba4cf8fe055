"""Tools and context handlers written in Python."""
