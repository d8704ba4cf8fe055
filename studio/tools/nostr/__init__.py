"""The built-in Nostr tools."""
