"""Take a Parquet snapshot of the corpus, check its quality, and compare it with an earlier one. Read-only."""

from ops.jobs.corpus_stats.job import CorpusStats, CorpusStatsParameters

__all__ = ["CorpusStats", "CorpusStatsParameters"]
