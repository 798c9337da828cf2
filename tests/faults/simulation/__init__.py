"""Seeded random tests of what the explorer can't reach: whole days of runs, and two operators' runs at once."""
