"""Providers that speak OpenAI's chat format, called from this process without litellm."""
