"""The debugger: breakpoints, edits to a paused turn, and stepping through a finished one."""
