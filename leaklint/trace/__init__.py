"""Watches cells run and tells an observer of each operation. Knows no data library."""
