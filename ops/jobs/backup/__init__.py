"""The backup: save every chunk to a folder or a Blob container, or erase some documents' text from it."""

from ops.jobs.backup.job import Backup

__all__ = ["Backup"]
