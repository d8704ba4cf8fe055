"""Stored conversations on screen: the browser, forks and diffs."""
