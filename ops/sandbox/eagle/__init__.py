"""A stand-in for Eagle's public API as an anonymous caller sees it, quirks included."""

from ops.sandbox.eagle.records import DATASETS
from ops.sandbox.eagle.service import COMMENTS_PATH, CONFIG_PATH, SEARCH_PATH, EagleService

__all__ = ["COMMENTS_PATH", "CONFIG_PATH", "DATASETS", "SEARCH_PATH", "EagleService"]
