"""Derive a project's `assessments` as the app does: one for each Act that the project has been under."""

from __future__ import annotations

import re
from typing import Final

from ops.model import acts, works
from ops.model.rows import Row
from ops.model.values import as_list, as_object, objects_in, real_date, reference, to_timestamp

_MILESTONES: Final = {
    "decisionDate": "Decision date",
    "review180Start": "180-day review starts",
    "review45Start": "45-day decision period starts",
}
_CERTIFICATE_NUMBER: Final = re.compile(r"[A-Z][0-9]{2}-[0-9]{2}")
_NO_LIST_ITEM: Final = {"id": None, "name": None}


def assessments_of(project: Row, document_phases: list[Row], stored: list[Row]) -> list[Row]:
    """Return the assessments, oldest Act first. `stored` supplies names for List items that have only an id."""
    track_phases = _track_phases(project)
    years = {
        *_listed_years(project),
        *(year for year, _ in track_phases),
        *(acts.known_year(entry.get("legislationYear")) for entry in document_phases),
    }
    assessments = [
        _assessment(
            project,
            year,
            track_phases=[phase for phase_year, phase in track_phases if phase_year == year],
            document_phases=_for_year(year, document_phases),
            stored=next(iter(_for_year(year, stored)), {}),
        )
        for year in acts.LABELS
        if year in years
    ]
    if certified := _assessment_with_certificate(project, assessments):
        certified["certificate"] = _certificate(project)
    return assessments


def current_assessment(project: Row, assessments: list[Row]) -> Row | None:
    return next(iter(_for_year(_current_year(project), assessments)), None)


def _assessment(project: Row, year: int, track_phases: list[Row], document_phases: list[Row], stored: Row) -> Row:
    block = _block(project, year)
    comment_periods = [entry for entry in document_phases if "commentPeriodId" in entry]
    dated_phases = [entry for entry in document_phases if "commentPeriodId" not in entry]
    return {
        "legislationYear": year,
        "act": acts.LABELS[year],
        "phases": _phases(year, dated_phases, track_phases),
        "milestones": _milestones(block, comment_periods),
        "currentPhase": _list_item(block.get("currentPhaseName"), stored.get("currentPhase")),
        "decision": _list_item(block.get("eacDecision"), stored.get("decision")),
        "decisionDate": real_date(block.get("decisionDate")),
        "certificate": None,
        "trackWorkIds": _track_work_ids(project, year),
        "transitionDate": _transition_date(project, year),
    }


def _listed_years(project: Row) -> list[int]:
    if listed := [year for year in map(acts.known_year, as_list(project.get("legislationYearList"))) if year]:
        return listed
    year = (
        acts.known_year(str(project.get("currentLegislationYear")).removeprefix("legislation_"))
        or acts.known_year(project.get("legislationYear"))
        or acts.year_labelled(project.get("legislation"))
    )
    return [year] if year else []


def _current_year(project: Row) -> int | None:
    return max(_listed_years(project), default=None)


def _for_year(year: int | None, entries: list[Row]) -> list[Row]:
    return [entry for entry in entries if acts.known_year(entry.get("legislationYear")) == year]


def _block(project: Row, year: int) -> Row:
    """Return the project's details under one Act. A project that Eagle never pushed has only the current Act's."""
    if isinstance(block := project.get(f"legislation_{year}"), dict):
        return block
    return project if year == _current_year(project) else {}


def _track_phases(project: Row) -> list[tuple[int | None, Row]]:
    """Return (Act year, phase) for the phases of the project's works, or else for the project's own phases."""
    return works.assessment_phases(objects_in(project.get("works"))) or [
        (_track_act_year(project, phase.get("eaActName")), phase) for phase in works.named_phases(project)
    ]


def _track_act_year(project: Row, act_name: object) -> int | None:
    if year := acts.year_named_in(act_name):
        return year
    return works.TRACK_DEFAULT_ACT if works.TRACK_DEFAULT_ACT in _listed_years(project) else _current_year(project)


def _phases(year: int, dated_phases: list[Row], track_phases: list[Row]) -> list[Row]:
    """Return the phases dated from documents, plus Track's phases for the other stages, in stage order."""
    phases = [
        _phase(year, entry, entry.get("stage"), "documents")
        | {"phaseIds": list(as_list(entry.get("phaseIds"))), "documentCount": entry.get("documentCount")}
        for entry in dated_phases
    ]
    dated_stages = [phase["stage"] for phase in phases if phase["stage"]]
    for phase in track_phases:
        stage = acts.stage_of(year, phase["name"])
        if stage not in dated_stages:
            phases.append(_phase(year, phase, stage, "track"))
    return sorted(phases, key=lambda phase: phase["stageRank"])


def _phase(year: int, entry: Row, stage: object, source: str) -> Row:
    return {
        "phaseIds": [],
        "stage": stage,
        "stageRank": acts.stage_rank(year, stage),
        "name": entry.get("name"),
        "startDate": entry.get("startDate"),
        "endDate": entry.get("endDate"),
        "source": source,
    }


def _milestones(block: Row, comment_periods: list[Row]) -> list[Row]:
    milestones: list[Row] = [
        {"name": name, "date": date} for field, name in _MILESTONES.items() if (date := real_date(block.get(field)))
    ]
    milestones += [
        {
            "name": "Public comment period",
            "date": period.get("startDate"),
            "endDate": period.get("endDate"),
            "commentPeriodId": period["commentPeriodId"],
            "label": period.get("label"),
        }
        for period in comment_periods
    ]
    return sorted(milestones, key=lambda milestone: to_timestamp(milestone["date"]) or "")


def _list_item(item: object, stored: object) -> Row | None:
    """Return a phase or decision as `{id, name}`. A bare id keeps the name that was stored for it."""
    item_id = reference(item)
    name = as_object(item).get("name")
    if isinstance(name, str) and name:
        return {"id": item_id, "name": name}
    if item_id is None:
        # The app writes "none" as null or as two nulls. Keep the stored form, to avoid a needless write.
        return dict(_NO_LIST_ITEM) if stored == _NO_LIST_ITEM else None
    known = as_object(stored)
    return {"id": item_id, "name": known.get("name") if known.get("id") == item_id else None}


def _track_work_ids(project: Row, year: int) -> list[int]:
    return [
        work["trackWorkId"]
        for work in objects_in(project.get("works"))
        if works.has_track_id(work) and _track_act_year(project, work.get("eaAct")) == year
    ]


def _transition_date(project: Row, year: int) -> object:
    """Return the date on which the project left this Act for the next."""
    for transition in objects_in(project.get("legislationTransitions")):
        if acts.known_year(transition.get("fromYear")) == year:
            return transition.get("date") or None
    return None


def _certificate(project: Row) -> Row | None:
    """Return the certificate, if `eaCertificate` is a certificate number and not a word such as "Withdrawn"."""
    number = project.get("eaCertificate")
    if not (isinstance(number, str) and _CERTIFICATE_NUMBER.fullmatch(number)):
        return None
    return {
        "number": number,
        "signedDate": real_date(project.get("eacSigned")),
        "expiresDate": real_date(project.get("eacExpires")),
    }


def _assessment_with_certificate(project: Row, assessments: list[Row]) -> Row | None:
    """Return the last assessment that issued a certificate, else the last that may have, else the current one."""
    decided = [each for each in reversed(assessments) if each["decision"]]
    issued = [each for each in decided if each["decision"]["name"] == "Certificate Issued"]
    unnamed = [each for each in decided if each["decision"]["id"] and each["decision"]["name"] is None]
    return next(iter(issued + unnamed), current_assessment(project, assessments))
