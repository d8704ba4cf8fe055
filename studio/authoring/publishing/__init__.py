"""The review before a release, and tracing an edit through to a turn."""
