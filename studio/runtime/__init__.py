"""A Plan becomes events: the step loop, the tool executor and the chain."""
