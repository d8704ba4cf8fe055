"""The debugger on screen: breakpoints, the paused bar, edits, and stepping through a finished turn."""
