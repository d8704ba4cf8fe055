"""Operating-system plumbing that any package may use: files, threads, child processes and downloads."""
