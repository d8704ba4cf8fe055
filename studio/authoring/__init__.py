"""Help with writing: edits, completion, fixes, refactorings, lint and publishing."""
