"""How the app reads the values that it is sent."""

import math
import re
from datetime import UTC, datetime

_FIRST_REAL_DATE = datetime(1971, 1, 1, tzinfo=UTC)  # Eagle stores an emptied date as a moment around 1970
_JAVASCRIPT_DATE = "%a %b %d %Y %H:%M:%S GMT%z"
_DEGREES = re.compile(r"""(\d+)\s*[°d]\s*(?:([\d.]+)\s*['′m])?\s*(?:([\d.]+)\s*["″s])?\s*([NSEW])""")


def names(text):
    return frozenset(text.split())


def only(row, fields):
    return {field: value for field, value in row.items() if field in fields}


def without(row, *fields):
    return {field: value for field, value in row.items() if field not in fields}


def has_value(value):
    return value is not None and value != [] and not (isinstance(value, str) and not value.strip())


def id_of(reference):
    """A reference is an id, or the record that has it."""
    return reference.get("_id") if isinstance(reference, dict) else reference


def is_block(field):
    return field.startswith("legislation_") and re.fullmatch(r"legislation_\d{4}", field) is not None


def number(value):
    """Return a finite number, also from text, or None."""
    try:
        parsed = float(value)
    except (TypeError, ValueError):
        return None
    return (int(parsed) if parsed.is_integer() else parsed) if math.isfinite(parsed) else None


def timestamp(text):
    moment = _moment(text)
    return moment and moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def is_cleared(text):
    moment = _moment(text)
    return moment is not None and moment < _FIRST_REAL_DATE


def real_date(text):
    return None if is_cleared(text) else timestamp(text)


def point(longitude, latitude):
    """A point in British Columbia, or None."""
    longitude, latitude = _degrees(longitude), _degrees(latitude)
    if longitude is None or latitude is None or not (113.5 <= abs(longitude) <= 139.5 and 47.5 <= latitude <= 60.5):
        return None
    return {"type": "Point", "coordinates": [-abs(longitude), latitude]}


def _moment(text):
    if not isinstance(text, str):
        return None
    try:
        if "GMT" in text:
            moment = datetime.strptime(text.split(" (")[0], _JAVASCRIPT_DATE)  # noqa: DTZ007
        else:
            moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _degrees(value):
    if isinstance(value, str) and (parts := _DEGREES.fullmatch(value.strip())):
        angle = int(parts[1]) + float(parts[2] or 0) / 60 + float(parts[3] or 0) / 3600
        return -angle if parts[4] in "SW" else angle
    try:
        return float(value)
    except (TypeError, ValueError):
        return None
