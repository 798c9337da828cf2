"""The public config item: the part of Eagle's config that DEMI serves to anyone."""

from __future__ import annotations

import json
import re
import reprlib
from dataclasses import dataclass
from typing import Any, Literal

from ops.model.rows import Row, without_system_fields

ITEM_ID = "public"
PAGES = "EXTENDED_PROJECT_PAGES"
MAX_PAGES = 50
PUBLIC_KEYS = (
    "ENVIRONMENT",
    "BANNER_COLOUR",
    "LOG_LEVEL",
    "API_PATH",
    "SEARCH_API_PATH",
    "DEMI_PROJECTS_PATH",
    "DEMI_API_PATH",
    "ADMIN_PATH",
    "CONTENT_SEARCH",
    "EAGLE_ANALYTICS_URL",
    "APPINSIGHTS_CONNECTION_STRING",
    "SURVEY_URL",
    "SHOW_SURVEY_BANNER",
    "ACCESS_GATE",
    PAGES,
)

KeyChange = Literal["added", "changed", "removed", "same"]


@dataclass(frozen=True)
class BuiltItem:
    item: Row
    left_out: list[str]  # keys that aren't public
    pages_problem: str | None  # why EXTENDED_PROJECT_PAGES was dropped


def build_item(payload: Row) -> BuiltItem:
    """Build the item from the public keys of Eagle's config. Null is skipped, while false, 0 and "" are kept."""
    values = {key: payload[key] for key in PUBLIC_KEYS if payload.get(key) is not None}
    problem = _pages_problem(values.get(PAGES, {}))
    if problem:
        del values[PAGES]
    return BuiltItem({"id": ITEM_ID, **values}, sorted(payload.keys() - set(PUBLIC_KEYS)), problem)


def _pages_problem(pages: Any) -> str | None:
    if not isinstance(pages, dict):
        return "it isn't an object"
    if len(pages) > MAX_PAGES:
        return f"it has {len(pages)} entries, over the limit of {MAX_PAGES}"
    for project, page in pages.items():
        if not re.fullmatch(r"[0-9a-f]{24}", project):
            return f"its key {reprlib.repr(project)} isn't an Eagle project id"
        if not (isinstance(page, str) and re.fullmatch(r"[a-z0-9-]{1,40}", page)):
            return f"the page of {project} isn't 1 to 40 lower-case letters, digits and dashes"
    return None


def key_changes(stored: Row | None, item: Row) -> dict[str, KeyChange]:
    """Say what replacing the stored item would do to each key of either item."""
    old = without_system_fields(stored or {})
    return {key: _change_of(key, old, item) for key in item | old if key != "id"}


def _change_of(key: str, old: Row, new: Row) -> KeyChange:
    if key not in old or key not in new:
        return "added" if key in new else "removed"
    # Compare as JSON, because in Python False equals 0.
    return "same" if json.dumps(old[key], sort_keys=True) == json.dumps(new[key], sort_keys=True) else "changed"


def shown(row: Row, key: str) -> str:
    """Format a value for a report. The connection string is hidden, although browsers get it: reports get mailed."""
    if key not in row:
        return "(none)"
    is_secret = key not in ("id", *PUBLIC_KEYS) or (key == "APPINSIGHTS_CONNECTION_STRING" and row[key] != "")
    return "(hidden)" if is_secret else json.dumps(row[key], ensure_ascii=False)
