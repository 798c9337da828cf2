"""Projects as Track and Eagle each describe them, and Eagle's notifications and organizations."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from ops.model.rows import Row
from ops.sandbox.corpus import draw, geography, lists, words

_CLEARED_DATE = "1969-12-31T08:00:00.000Z"  # what Eagle stores when someone empties a date field
_TRADES = ("Resources Ltd.", "Power Corp.", "Holdings Inc.", "Infrastructure LP")
_ORGANIZATIONS = 40


class Link(Enum):
    """How a project's Track row relates to Eagle."""

    MATCHED = auto()
    EAGLE_ONLY = auto()
    NO_GUID = auto()
    DANGLING = auto()
    NOTIFICATION = auto()


_REAL_COUNTS = {Link.EAGLE_ONLY: 11, Link.NO_GUID: 28, Link.DANGLING: 4, Link.NOTIFICATION: 2}


@dataclass(frozen=True)
class _Project:
    seed: int
    number: int
    link: Link
    nth: int  # among the projects with this link

    @property
    def eagle_id(self) -> str:
        return draw.object_id(self.seed, "project", self.number)

    @property
    def place(self) -> str:
        return words.place(self.seed, self.number)

    @property
    def industry(self) -> words.Industry:
        return words.INDUSTRIES[self.number % len(words.INDUSTRIES)]

    @property
    def name(self) -> str:
        return f"{self.place} {self.industry.noun}"

    @property
    def proponent(self) -> Row:
        return _organization(self.number % _ORGANIZATIONS)

    @property
    def point(self) -> geography.Point:
        return geography.point_on_land(draw.generator(self.seed, "site", self.number))


def track_records(seed: int, count: int) -> list[Row]:
    return [_track_record(project) for project in _projects(seed, count) if project.link is not Link.EAGLE_ONLY]


def eagle_records(seed: int, count: int) -> list[Row]:
    in_eagle = (Link.MATCHED, Link.EAGLE_ONLY)
    return [_eagle_record(project) for project in _projects(seed, count) if project.link in in_eagle]


def notifications(seed: int, projects: int) -> list[Row]:
    return [_notification(seed, number) for number in range(draw.scaled(17, projects, at_least=2))]


def organizations() -> list[Row]:
    return [_organization(number) for number in range(_ORGANIZATIONS)]


def _projects(seed: int, count: int) -> list[_Project]:
    odd = [(link, nth) for link, real in _REAL_COUNTS.items() for nth in range(draw.scaled(real, count))]
    odd = odd[: count // 2]
    matched = [(Link.MATCHED, nth) for nth in range(count - len(odd))]
    return [_Project(seed, number, link, nth) for number, (link, nth) in enumerate(matched + odd)]


def _track_record(project: _Project) -> Row:
    random = draw.generator(project.seed, "track", project.number)
    longitude, latitude = _track_coordinates(project)
    guids = {Link.NO_GUID: "", Link.NOTIFICATION: draw.object_id(project.seed, "notification", project.nth)}
    stray_space = " " if project.number % 20 == 3 else ""
    return {
        "track_project_id": project.number + 1,
        "name": project.name,
        "description": f"A proposed {project.industry.noun.lower()} near {project.place}.\n{words.sentence(random)}",
        "epic_guid": guids.get(project.link, project.eagle_id),
        "latitude": latitude,
        "longitude": longitude,
        "address": f"{random.randint(2, 90)} km from {project.place}",
        "abbreviation": f"{project.place[:3].upper()}{project.number + 1:03}",
        "is_active": project.number % 10 != 4,
        "proponent_name": project.proponent["name"] + stray_space,
        "sub_type_name": project.industry.sub_type + stray_space,
        "type_name": project.industry.type,
        "project_state_name": random.choice(("Under Work", "Operation", "Operation", "Pre-Construction", "Closed")),
    }


def _track_coordinates(project: _Project) -> tuple[str, str]:
    longitude, latitude = project.point
    if project.link is Link.NO_GUID and project.nth == 0:
        return "61.25", "41.5"  # outside the province whatever its sign, and Eagle has nothing to fall back on
    if project.link is Link.MATCHED and project.nth % 60 == 1:
        return str(-longitude), str(latitude)
    if project.link is Link.MATCHED and project.nth % 180 == 2:
        return _degrees_minutes_seconds(-longitude, "W"), _degrees_minutes_seconds(latitude, "N")
    return str(longitude), str(latitude)


def _degrees_minutes_seconds(angle: float, hemisphere: str) -> str:
    minutes, seconds = divmod(round(angle * 3600), 60)
    return f"{minutes // 60}°{minutes % 60:02}'{seconds:02}\"{hemisphere}"


def _eagle_record(project: _Project) -> Row:
    random = draw.generator(project.seed, "project", project.number)
    act = random.choice(lists.ACTS)
    added, decided, updated = sorted(draw.date(random) for _ in range(3))
    phase = random.choice(lists.of_type("projectPhase", act))
    slug = project.name.lower().replace(" ", "-")
    return {
        "_id": project.eagle_id,
        "_schemaName": "Project",
        "name": project.name,
        "shortName": slug,
        "code": slug,
        "description": f"A {project.industry.noun.lower()} near {project.place}.",
        "type": project.industry.type,
        "sector": project.industry.sub_type + (" " if project.number % 20 == 2 else ""),
        "location": project.place,
        "region": random.choice(words.REGIONS),
        "centroid": list(project.point),
        "proponent": project.proponent,
        "status": random.choice(("In Progress", "Certified", "Certified", "Withdrawn")),
        "build": random.choice(("new", "new", "modification")),
        "legislation": f"{act} Environmental Assessment Act",
        "legislationYear": act,
        "currentPhaseName": dict(phase),
        "phaseHistory": [phase["_id"]],
        "eacDecision": dict(random.choice(lists.of_type("eaDecisions", act))),
        "CEAAInvolvement": dict(random.choice(lists.of_type("ceaaInvolvements", act))),
        "dateAdded": added,
        "decisionDate": _CLEARED_DATE if project.number % 15 == 1 else decided,
        "dateUpdated": updated,
        "review180Start": None,
        "eaStatus": "",
        "overallProgress": 0,
        "substitution": False,
        "projectLead": "Example Project Lead",
        "projectLeadEmail": "project.lead@example.com",
        "projectLeadPhone": "250-555-0142",
        "responsibleEPD": "Example Executive Director",
        "responsibleEPDEmail": "executive.director@example.com",
        "responsibleEPDPhone": "250-555-0187",
        "read": list(draw.PUBLIC),
    }


def _notification(seed: int, number: int) -> Row:
    random = draw.generator(seed, "notification", number)
    longitude, latitude = geography.point_on_land(random)
    return {
        "_id": draw.object_id(seed, "notification", number),
        "_schemaName": "ProjectNotification",
        "name": f"{words.place(seed + 5, number)} Gravel Pit",
        "type": "Mines",
        "region": random.choice(words.REGIONS),
        "notificationReceivedDate": draw.date(random),
        "centroid": [latitude, longitude],  # the other way round from a project's
        "read": list(draw.PUBLIC),
    }


def _organization(number: int) -> Row:
    return {
        "_id": draw.object_id(0, "organization", number),
        "_schemaName": "Organization",
        "name": f"{words.place(9, number * 7)} {_TRADES[number % len(_TRADES)]}",
        "province": "BC",
        "country": "Canada",
        "read": list(draw.PUBLIC),
    }
