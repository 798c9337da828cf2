"""A snapshot as typed DataFrames, and the parts of the report that describe one."""

from ops.reports.snapshot.frames import NO_SNAPSHOT, Snapshot, open_snapshot

__all__ = ["NO_SNAPSHOT", "Snapshot", "open_snapshot"]
