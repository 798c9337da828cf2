"""Carrying out a plan. row_writer.py sends every write to Cosmos, and search_writer.py every write to an index."""
