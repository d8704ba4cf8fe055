"""Other people's formats, in and out: SKILL.md, Didactyl events and JSON bundles."""
