"""litellm, run in a child process."""
