"""Conversations in SQLite or PostgreSQL. Importing this package's modules imports SQLAlchemy."""
