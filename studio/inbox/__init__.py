"""From real traffic to the skills that it needs: coverage, missing topics, labels and suggestions."""
