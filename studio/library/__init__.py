"""What the author writes: the files' formats, loading, validation and releases."""
