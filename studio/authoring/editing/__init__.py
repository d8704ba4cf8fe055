"""Open files and changes to them: buffers, autosave and atomic multi-file writes."""
