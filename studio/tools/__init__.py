"""The tools that a model may call: Python, fixed, MCP and built-in, behind one seam."""
