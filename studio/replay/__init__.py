"""A turn run again from its recording: replay, fork and diff."""
