"""Routing cases: reading them, evaluating them and reporting the results."""
