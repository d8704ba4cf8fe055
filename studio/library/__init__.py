"""What the author writes: schema, loading, validation, releases and foreign formats."""
