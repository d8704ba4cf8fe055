"""The editor and its list of problems."""
