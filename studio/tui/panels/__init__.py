"""The panels. Each draws the turn that the AppState points at, live or stored."""
