"""Pick among a project's works, which the app copies from Track: each Act's Assessment, and the active work."""

from __future__ import annotations

from typing import Final

from ops.model import acts
from ops.model.rows import Row
from ops.model.values import objects_in, real_date, to_number

TRACK_DEFAULT_ACT: Final = 2018  # what Track means when it names no Act
_ASSESSMENT_TYPE_ID: Final = 6


def assessment_phases(works: list[Row]) -> list[tuple[int | None, Row]]:
    """Return (Act year, phase) for the named phases of each Act's leading Assessment work."""
    phases: list[tuple[int | None, Row]] = []
    for year in acts.LABELS:
        if work := _leading_assessment([work for work in works if _year_of(work) == year]):
            phases += [(year, phase) for phase in named_phases(work)]
    return phases


def named_phases(row: Row) -> list[Row]:
    """Return those `phases` of a work or a project that have a name."""
    return [phase for phase in objects_in(row.get("phases")) if isinstance(phase.get("name"), str) and phase["name"]]


def active_work(works: list[Row], current_assessment: Row | None) -> Row | None:
    """Return the app's `activeWork`: a summary of the work under way, preferring an Assessment."""
    active = [work for work in works if work.get("isActive") is True and (has_track_id(work) or work.get("workId"))]
    work = _leading_assessment(active) or max(active, key=_ids, default=None)
    if work is None:
        return None
    summary = {field: work.get(field) for field in ("trackWorkId", "eaAct", "workType")}
    summary["currentPhase"] = _current_phase_name(work, current_assessment)
    if not _is_from_track(work):
        summary["workId"] = work.get("workId")
    return summary


def has_track_id(work: Row) -> bool:
    return type(work.get("trackWorkId")) in (int, float)


def _current_phase_name(work: Row, current_assessment: Row | None) -> object:
    """Return the name of Eagle's phase under the work's Act, else of the work's first open phase."""
    if current_assessment and current_assessment["legislationYear"] == _year_of(work):
        eagle_phase = current_assessment["currentPhase"]
        if eagle_phase and eagle_phase["name"]:
            return eagle_phase["name"]
    open_phases = [phase for phase in objects_in(work.get("phases")) if phase.get("isCompleted") is not True]
    return (open_phases[0].get("name") or None) if open_phases else None


def _leading_assessment(works: list[Row]) -> Row | None:
    """Return the active Assessment, else the latest to start, else the one with the highest id."""
    return max(
        filter(_is_assessment, works),
        key=lambda work: (work.get("isActive") is True, real_date(work.get("startDate")) or "", _ids(work)),
        default=None,
    )


def _is_assessment(work: Row) -> bool:
    if isinstance(code := work.get("workTypeCode"), str):
        return code == "assessment"
    return work.get("workTypeId") == _ASSESSMENT_TYPE_ID


def _year_of(work: Row) -> int | None:
    named = acts.known_year(work.get("actYear")) or acts.year_named_in(work.get("eaAct"))
    return named or (TRACK_DEFAULT_ACT if _is_from_track(work) else None)


def _is_from_track(work: Row) -> bool:
    return work.get("source") in (None, "track")


def _ids(work: Row) -> tuple[float, str]:
    return to_number(work.get("trackWorkId")) or 0, str(work.get("workId") or "")
