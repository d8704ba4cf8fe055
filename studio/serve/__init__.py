"""The published release as an OpenAI-compatible endpoint. Only `app` and what it imports need the extra."""
