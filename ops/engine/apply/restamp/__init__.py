"""Copying a document's parent fields and read onto its chunks. Every job that changes those ends here."""
