"""Converting Cosmos values to typed cells. Each reader raises Unreadable rather than guess."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from ops.model import acl
from ops.model.contact_details import hide_contact_details
from ops.model.values import LARGEST_EXACT_INTEGER, has_value, reference, to_number, to_timestamp
from ops.runs.tables import encodable

Reader = Callable[[Any], Any]

VISIBILITY = {acl.PUBLIC: "public", acl.IDIR: "idir", acl.STAFF: "staff", acl.TEAM: "team", acl.SEALED: "sealed"}


class Unreadable(ValueError):
    """The field has a value, but of the wrong type or form."""


def optional(read: Reader) -> Reader:
    return lambda value: read(value) if has_value(value) else None


def text(value: object) -> str:
    if isinstance(value, dict) or (found := reference(value)) is None:
        raise Unreadable
    return encodable(found)


def title(value: object) -> str:
    return hide_contact_details(text(value))


def named(value: object) -> str | None:
    """Read the name of a List entry, which a project stores as an object."""
    name = value.get("name") if isinstance(value, dict) else value
    return text(name) if has_value(name) else None


def extension(value: object) -> str:
    return text(value).strip().removeprefix(".").lower()


def count(value: object) -> int:
    number = to_number(value)
    if not isinstance(number, int) or not 0 <= number <= LARGEST_EXACT_INTEGER:
        raise Unreadable
    return number


def moment(value: object) -> datetime:
    if (found := to_timestamp(value)) is None:
        raise Unreadable
    return datetime.fromisoformat(found)


def boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise Unreadable
    return value


def flag(value: object) -> bool:
    """Read a boolean that is absent until it is first set."""
    return value is not None and boolean(value)


def is_filled(value: object) -> bool:
    return has_value(value) and value is not False


def visibility(read: object) -> str:
    return VISIBILITY[acl.level(read)] if isinstance(read, list) else "unset"


def longitude(point: object) -> float:
    return _position(point.get("coordinates") if isinstance(point, dict) else point)[0]


def latitude(point: object) -> float:
    return _position(point.get("coordinates") if isinstance(point, dict) else point)[1]


def outline(geometry: Any) -> str:
    """Read a Polygon or MultiPolygon as a GeoJSON MultiPolygon, so that a map has only one type to draw."""
    try:
        polygons = {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}[geometry["type"]]
        positions = [[[_position(pair) for pair in ring] for ring in polygon if ring] for polygon in polygons]
    except (KeyError, TypeError):
        raise Unreadable from None
    return json.dumps({"type": "MultiPolygon", "coordinates": positions})


def _position(pair: object) -> tuple[float, float]:
    if isinstance(pair, list) and len(pair) >= 2:
        x = to_number(pair[0])
        y = to_number(pair[1])
        if x is not None and y is not None and abs(x) <= 180 and abs(y) <= 90:
            return float(x), float(y)
    raise Unreadable
