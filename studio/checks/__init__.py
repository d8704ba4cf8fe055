"""Routing evaluation, scenarios and comparisons."""
