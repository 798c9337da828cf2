"""How the app derives a project's assessments, phaseIds and activeWork."""

import re

from tests.app import acl
from tests.app.values import id_of, is_block, real_date, without

_ACTS = {year: f"{year} Environmental Assessment Act" for year in (1996, 2002, 2018)} | {2025: "Building Canada Act"}
# Each Act's stages in order. After a stage's own name come the others that mean it.
_STAGES = {
    1996: [("Pre-Application", "Pre-EA"), ("Application Review", "Evaluation"), ("Referral",), ("Post Decision",)],
    2002: [
        ("Pre-EA",),
        ("Pre-Application",),
        ("Evaluation",),
        ("Application Review",),
        ("Referral",),
        ("Post Decision",),
    ],
    2018: [
        ("Early Engagement",),
        ("Readiness Decision",),
        ("Process Planning",),
        ("Application Development and Review", "EAC Application Review"),
        ("Effects Assessment and Recommendation", "Effects Assessment"),
        ("Referral and Decision", "EAC Decision", "Referral"),
        ("Post Decision",),
    ],
}
_MILESTONES = {
    "decisionDate": "Decision date",
    "review180Start": "180-day review starts",
    "review45Start": "45-day decision period starts",
}


def derived_fields(row):
    """Nothing, for a row whose phases come from the phase catalog."""
    stored = {each["legislationYear"]: each for each in row.get("assessments") or []}
    if any(phase.get("catalogId") for each in stored.values() for phase in each["phases"]):
        return {}
    project = _Project(_as_the_public_sees(row), stored)
    assessments = {year: project.assessment(year) for year in project.years}
    if certified := project.certified(assessments):
        certified["certificate"] = project.certificate()
    return {
        "assessments": list(assessments.values()),
        "phaseIds": project.phase_ids(assessments),
        "activeWork": project.active_work(assessments),
    }


class _Project:
    def __init__(self, view, stored):
        self._view = view
        self._stored = stored
        self._works = view.get("works") or []
        self._entries = view.get("documentPhases") or []
        self._listed = _listed_years(view)
        self._current = max(self._listed, default=None)
        self._track_phases = self._phases_of_works() or self._phases_of_the_row()
        years = {*self._listed, *self._track_phases, *(entry.get("legislationYear") for entry in self._entries)}
        self.years = sorted(years & _ACTS.keys())

    def assessment(self, year):
        block = self._view.get(f"legislation_{year}") or (self._view if year == self._current else {})
        stored = self._stored.get(year, {})
        entries = [entry for entry in self._entries if entry.get("legislationYear") == year]
        transitions = [each for each in self._view.get("legislationTransitions") or [] if each.get("fromYear") == year]
        tracks_works = filter(_is_tracks, self._works)
        return {
            "legislationYear": year,
            "act": _ACTS[year],
            "phases": _phases(year, entries, self._track_phases.get(year, [])),
            "milestones": _milestones(block, entries),
            "currentPhase": _named(block.get("currentPhaseName"), stored.get("currentPhase")),
            "decision": _named(block.get("eacDecision"), stored.get("decision")),
            "decisionDate": real_date(block.get("decisionDate")),
            "certificate": None,
            "trackWorkIds": [each["trackWorkId"] for each in tracks_works if self._year_of(each.get("eaAct")) == year],
            "transitionDate": real_date(transitions[0].get("date")) if transitions else None,
        }

    def certified(self, assessments):
        if not re.fullmatch(r"[A-Z]\d\d-\d\d", str(self._view.get("eaCertificate"))):
            return None
        decided = [each for each in reversed(assessments.values()) if each["decision"]]
        issued = [each for each in decided if each["decision"]["name"] == "Certificate Issued"]
        unnamed = [each for each in decided if each["decision"]["id"] and not each["decision"]["name"]]
        return next(iter(issued or unnamed), assessments.get(self._current))

    def certificate(self):
        return {
            "number": self._view["eaCertificate"],
            "signedDate": real_date(self._view.get("eacSigned")),
            "expiresDate": real_date(self._view.get("eacExpires")),
        }

    def phase_ids(self, assessments):
        ids = []
        for fields in (self._view, *(self._view[key] for key in sorted(filter(is_block, self._view)))):
            ids += map(id_of, [fields.get("currentPhaseName"), *(fields.get("phaseHistory") or [])])
        ids += [id for each in assessments.values() for phase in each["phases"] for id in phase["phaseIds"]]
        return list(dict.fromkeys(id for id in ids if id and isinstance(id, str)))

    def active_work(self, assessments):
        active = [
            work for work in self._works if work.get("isActive") is True and (_is_tracks(work) or work.get("workId"))
        ]
        if not active:
            return None
        work = _foremost(filter(_is_assessment, active)) or max(active, key=_number)
        phases = [phase for phase in work.get("phases") or [] if not phase.get("isCompleted")][:1]
        if self._current and _act_of(work) == self._current:
            phases.insert(0, assessments[self._current]["currentPhase"])
        summary = {field: work.get(field) for field in ("trackWorkId", "eaAct", "workType")}
        summary["currentPhase"] = next((phase["name"] for phase in phases if phase and phase.get("name")), None)
        return summary if _is_tracks(work) else summary | {"workId": work["workId"]}

    def _phases_of_works(self):
        by_year = {}
        for year in _ACTS:
            work = _foremost(work for work in self._works if _is_assessment(work) and _act_of(work) == year)
            if phases := _with_names(work and work.get("phases")):
                by_year[year] = phases
        return by_year

    def _phases_of_the_row(self):
        by_year = {}
        for phase in _with_names(self._view.get("phases")):
            by_year.setdefault(self._year_of(phase.get("eaActName")), []).append(phase)
        return by_year

    def _year_of(self, act):
        return _year_in(act) or (2018 if 2018 in self._listed else self._current)


def _as_the_public_sees(row):
    dials = row.get("vis") or {}
    hidden = [field for field, dial in dials.items() if dial in range(acl.PUBLIC) and field != "documentPhases"]
    view = without(row, *hidden)
    return view | {key: without(view[key], *hidden) for key in filter(is_block, view)}


def _listed_years(view):
    candidates = (
        view.get("legislationYearList") or [],
        [view.get("currentLegislationYear")],
        [view.get("legislationYear")],
        [year for year, label in _ACTS.items() if label == view.get("legislation")],
    )
    return next(filter(None, (set(map(_year_in, each)) - {None} for each in candidates)), set())


def _year_in(value):
    return next((year for year in _ACTS if str(year) in str(value)), None)


def _is_tracks(work):
    return isinstance(work.get("trackWorkId"), int)


def _is_assessment(work):
    return work["workTypeCode"] == "assessment" if work.get("workTypeCode") else work.get("workTypeId") == 6


def _act_of(work):
    return work.get("actYear") or _year_in(work.get("eaAct")) or (2018 if _is_tracks(work) else None)


def _number(work):
    return work.get("trackWorkId") or 0


def _foremost(works):
    def rank(work):
        return work.get("isActive") is True, real_date(work.get("startDate")) or "", _number(work)

    return max(works, key=rank, default=None)


def _with_names(phases):
    return [phase for phase in phases or [] if phase.get("name")]


def _phases(year, entries, track_phases):
    of_documents = [
        _phase(year, entry)
        | {"source": "documents", "phaseIds": entry["phaseIds"], "documentCount": entry["documentCount"]}
        for entry in entries
        if not entry.get("commentPeriodId")
    ]
    covered = {phase["stage"] for phase in of_documents} - {None}
    of_track = [_phase(year, phase) | {"source": "track", "phaseIds": []} for phase in track_phases]
    phases = of_documents + [phase for phase in of_track if phase["stage"] not in covered]
    return sorted(phases, key=lambda phase: phase["stageRank"])


def _phase(year, phase):
    stages = _STAGES.get(year, [])
    name = _plain(phase["name"])
    if name == "complete" or name.startswith("postdecision"):
        name = "postdecision"
    rank = next((rank for rank, names in enumerate(stages) if name in map(_plain, names)), len(stages))
    return {
        "stage": stages[rank][0] if rank < len(stages) else None,
        "stageRank": rank,
        "name": phase["name"],
        "startDate": real_date(phase.get("startDate")),
        "endDate": real_date(phase.get("endDate")),
    }


def _plain(name):
    return re.sub("[^a-z0-9]", "", name.lower().replace("&", "and"))


def _milestones(block, entries):
    milestones = [{"name": name, "date": real_date(block.get(field))} for field, name in _MILESTONES.items()]
    milestones += [
        {
            "name": "Public comment period",
            "date": real_date(entry.get("startDate")),
            "endDate": real_date(entry.get("endDate")),
            "commentPeriodId": entry["commentPeriodId"],
            "label": entry.get("label"),
        }
        for entry in entries
        if entry.get("commentPeriodId")
    ]
    return sorted((each for each in milestones if each["date"]), key=lambda each: each["date"])


def _named(reference, stored):
    """A bare id takes the name that the stored assessment had for it."""
    id = id_of(reference)
    name = reference.get("name") if isinstance(reference, dict) else None
    if not name and stored and id and stored["id"] == id:
        name = stored["name"]
    return {"id": id, "name": name} if id or name else None
