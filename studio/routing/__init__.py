"""A message becomes a Route, with a verdict for each skill."""
