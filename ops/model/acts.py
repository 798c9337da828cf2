"""The Acts that a project can be assessed under, and the stages of an assessment under each."""

from __future__ import annotations

import re
from typing import Final

from ops.model.values import to_number

LABELS: Final = {
    1996: "1996 Environmental Assessment Act",
    2002: "2002 Environmental Assessment Act",
    2018: "2018 Environmental Assessment Act",
    2025: "Building Canada Act",
}

_POST_DECISION: Final = "Post Decision"
# Each Act's stages in order, with the other names that Track and Eagle give them.
_STAGES: Final[dict[int, dict[str, tuple[str, ...]]]] = {
    1996: {"Pre-Application": ("Pre-EA",), "Application Review": ("Evaluation",), "Referral": (), _POST_DECISION: ()},
    2002: {
        "Pre-EA": (),
        "Pre-Application": (),
        "Evaluation": (),
        "Application Review": (),
        "Referral": (),
        _POST_DECISION: (),
    },
    2018: {
        "Early Engagement": (),
        "Readiness Decision": (),
        "Process Planning": (),
        "Application Development and Review": ("EAC Application Review",),
        "Effects Assessment and Recommendation": ("Effects Assessment",),
        "Referral and Decision": ("EAC Decision", "Referral"),
        _POST_DECISION: (),
    },
    2025: {},
}


def known_year(value: object) -> int | None:
    """Return the year of a known Act, given as a number or as text. Return None for any other value."""
    year = to_number(value)
    return year if isinstance(year, int) and year in LABELS else None


def year_labelled(label: object) -> int | None:
    """Return the year of the Act that has exactly this label."""
    return next((year for year, known in LABELS.items() if known == label), None)


def year_named_in(text: object) -> int | None:
    """Return the year of the Act named in free text, such as "2018 Act"."""
    digits = re.search(r"\b(19|20)[0-9]{2}\b", text) if isinstance(text, str) else None
    return known_year(digits[0]) if digits else year_labelled(text)


def stage_of(year: int, phase_name: str) -> str | None:
    """Return the stage of this Act that a phase belongs to, if any."""
    words = _words(phase_name)
    if words == ["complete"] or words[:2] == _words(_POST_DECISION):
        words = _words(_POST_DECISION)
    for stage, other_names in _STAGES[year].items():
        if words in map(_words, (stage, *other_names)):
            return stage
    return None


def stage_rank(year: int, stage: object) -> int:
    """Return the stage's position under this Act, from 0. An unknown stage ranks last."""
    stages = list(_STAGES[year])
    return stages.index(stage) if isinstance(stage, str) and stage in stages else len(stages)


def _words(name: str) -> list[str]:
    return re.findall("[a-z0-9]+", name.lower().replace("&", " and "))
