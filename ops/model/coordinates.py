"""Parse a project's centroid from coordinates as people typed them: decimal, or degrees, minutes and seconds."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from ops.model.rows import Row
from ops.model.values import to_number

NEGATED: Final = "longitude negated"
FROM_DMS: Final = "DMS parsed"
FROM_EAGLE: Final = "Track's unusable, so Eagle's taken"
NONE_USABLE: Final = "none usable"

# British Columbia, with a margin.
_WEST, _EAST, _SOUTH, _NORTH = -139.5, -113.5, 47.5, 60.5

_PART: Final = r"[0-9]{1,3}(?:\.[0-9]+)?"
_UNIT_SIGNS: Final = r"""[\s°º˚:'′’"″”DM]"""
_DMS: Final = re.compile(
    rf"(?P<before>[NSEW-]?)\s*(?P<degrees>{_PART})"
    rf"(?:{_UNIT_SIGNS}+(?P<minutes>{_PART})(?:{_UNIT_SIGNS}+(?P<seconds>{_PART})(?P<letter_s>\s*S)?)?)?"
    rf"{_UNIT_SIGNS}*(?P<after>[NSEW]?)"
)


class Centroid(NamedTuple):
    point: Row | None
    notes: tuple[str, ...]


def find_centroid(track: Row | None, eagle: Row | None) -> Centroid:
    """Return Track's point if it lies in the province, else Eagle's, with a note for each correction made."""
    if track and (found := _locate(track.get("longitude"), track.get("latitude"))):
        return found
    pair = (eagle or {}).get("centroid")
    if isinstance(pair, dict):
        pair = pair.get("coordinates")
    if isinstance(pair, list) and len(pair) >= 2 and (found := _locate(pair[0], pair[1])):
        return Centroid(found.point, (FROM_EAGLE, *found.notes)) if track else found
    return Centroid(None, (NONE_USABLE,))


def _locate(longitude: object, latitude: object) -> Centroid | None:
    notes = []
    x, y = to_number(longitude), to_number(latitude)
    if x is None or y is None:
        x = _from_dms(longitude, "EW") if x is None else x
        y = _from_dms(latitude, "NS") if y is None else y
        notes.append(FROM_DMS)
    if x is None or y is None:
        return None
    if x > 0:
        x = -x
        notes.append(NEGATED)
    if not (_WEST <= x <= _EAST and _SOUTH <= y <= _NORTH):
        return None
    return Centroid({"type": "Point", "coordinates": [x, y]}, tuple(notes))


def _from_dms(text: object, hemispheres: str) -> float | None:
    parts = _DMS.fullmatch(text.strip().upper()) if isinstance(text, str) else None
    if parts is None:
        return None
    signs = set(parts["before"] + parts["after"])
    if parts["letter_s"] and not signs and "M" not in parts[0]:
        signs = {"S"}  # without an M for minutes, a trailing S means south and not seconds
    degrees, minutes, seconds = (float(parts[name] or 0) for name in ("degrees", "minutes", "seconds"))
    if not signs <= {*hemispheres, "-"} or minutes >= 60 or seconds >= 60:
        return None
    angle = degrees + minutes / 60 + seconds / 3600
    return -angle if signs & {"S", "W", "-"} else angle
