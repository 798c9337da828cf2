"""Backups of the text: where they are kept, and their format. The backup writes them, and recover reads them."""
