"""The checks that compare one file with the others. None of them runs workspace code."""
