"""Leak sizes: replay the user's steps, first as they were and then with a cause mended."""
