"""The review before a release, and whether a skill's text reached the model in a turn."""
