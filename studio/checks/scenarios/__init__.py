"""Conversations as tests: running them on recordings or live, and writing them from a session."""
