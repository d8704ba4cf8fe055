"""The same scenarios across models, modes and releases."""
