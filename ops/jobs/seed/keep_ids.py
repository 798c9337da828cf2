"""The file of ids that reconcile must never delete."""

from ops.runs.id_file import read_id_file as read_keep_ids

__all__ = ["read_keep_ids"]
