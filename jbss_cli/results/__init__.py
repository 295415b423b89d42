"""The result folder: write it, read it, derive statistics from it."""
