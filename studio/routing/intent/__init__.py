"""The intent classifier that is learned from examples, and what is built on it."""
