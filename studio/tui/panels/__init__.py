"""The four panels. Each draws the turn that the Desk points at, live or stored."""
