"""Conversations on disk: events appended as they happen."""
