"""Language features of the editor: completion, navigation, quick fixes and renaming."""
