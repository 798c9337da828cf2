"""Tries every way in which one fault, or one act of another writer, can fall between two requests of a job."""
