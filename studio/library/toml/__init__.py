"""TOML as text: the position of each key, value literals, and edits that keep the layout."""
