"""A Route becomes a Plan: fragments, tools and model."""
