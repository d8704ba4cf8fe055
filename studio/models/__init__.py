"""One streaming interface, with litellm, the embedded model and dry-run behind it."""
