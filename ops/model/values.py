"""Convert upstream ids, numbers and dates to the forms that DEMI stores."""

from __future__ import annotations

import math
import re
import reprlib
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, Final

from ops.model.rows import BadRecord, Row, timestamp

LARGEST_EXACT_INTEGER: Final = 2**53

_DECIMAL: Final = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_TIMESTAMP: Final = re.compile(r"\d{4}-\d\d-\d\dT[0-2]\d(?<!24):\d\d:\d\d\.\d{3}Z", re.ASCII)
# JavaScript's Date.toString(): Tue Mar 03 2020 10:15:00 GMT-0800 (Pacific Standard Time)
_LONG_FORM: Final = re.compile(r"(?P<time>\w{3} \w{3} \d\d \d{4} \d\d:\d\d:\d\d) GMT(?P<offset>[+-]\d{4})( \(.*\))?")
_FIRST_REAL_YEAR: Final = "1971"
_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)


def has_value(value: object) -> bool:
    """Say whether a value is anything but null, blank text or an empty list. False and 0 are values."""
    if isinstance(value, str):
        return bool(value.strip())
    return value is not None and value != []


def as_object(value: object) -> Row:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects_in(value: object) -> list[Row]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def record_id(record: object, kind: str) -> str:
    """Return an upstream record's `_id`, or raise BadRecord. `kind` names the record in the message."""
    if not isinstance(record, dict):
        raise BadRecord(f"{kind} {reprlib.repr(record)} is not a JSON object")
    identifier = record.get("_id")
    if isinstance(identifier, str) and identifier.strip():
        return identifier
    name = record.get("name") or record.get("displayName")
    named = f"named {reprlib.repr(name)}" if name else "without a name"
    raise BadRecord(f"{kind} {named} has no usable _id: expected text, got {reprlib.repr(identifier)}")


def reference(value: object) -> str | None:
    """Return the id in a reference, which Eagle sends as a bare id or as the whole record."""
    if isinstance(value, dict):
        value = value.get("_id")
    if isinstance(value, str):
        return value if value.strip() else None
    number = to_number(value)
    return None if number is None else str(number)


def to_number(value: Any) -> int | float | None:
    """Parse a finite number, or return None. Whole numbers come back as ints, as Cosmos returns them."""
    if type(value) is int:
        return value
    if isinstance(value, str) and _DECIMAL.fullmatch(value.strip()):
        value = float(value.strip())
    if not isinstance(value, float) or not math.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) <= LARGEST_EXACT_INTEGER else value


def to_timestamp(value: object) -> str | None:
    """Convert epoch milliseconds or a date's text (UTC by default) to the app's timestamp, or return None."""
    try:
        if isinstance(value, str):
            moment = _parse_date(value.strip())
            if _TIMESTAMP.fullmatch(value):
                return value
            return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
        if isinstance(value, int | float) and not isinstance(value, bool):
            return timestamp(_EPOCH + timedelta(milliseconds=value))
    except (ValueError, OverflowError):
        return None
    return None


def is_cleared_date(value: object) -> bool:
    """Say whether a date is before 1971. Eagle's forms store a cleared date as the epoch, in local time."""
    moment = to_timestamp(value) if isinstance(value, str) else None
    return moment is not None and moment < _FIRST_REAL_YEAR


def real_date(value: object) -> str | None:
    """Return the timestamp for a date's text, or None if the date was cleared or can't be parsed."""
    return to_timestamp(value) if isinstance(value, str) and not is_cleared_date(value) else None


def _parse_date(text: str) -> datetime:
    """Parse ISO 8601, or JavaScript's long form. Unlike strptime, the e-mail parser ignores the locale."""
    if parts := _LONG_FORM.fullmatch(text):
        return parsedate_to_datetime(f"{parts['time']} {parts['offset']}")
    return datetime.fromisoformat(text)
