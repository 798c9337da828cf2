"""The implementation of the three calls in `ops.reports.notebook`."""
