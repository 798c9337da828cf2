"""Build, validate and merge boundary rows: the map's regional districts, municipalities and electoral districts."""

from __future__ import annotations

import reprlib
from itertools import chain
from typing import Annotated, Final

from pydantic import Field, TypeAdapter, ValidationError

from ops.model import acl
from ops.model.rows import BadRecord, Row
from ops.model.values import as_object, has_value, record_id, reference

BOUNDARY_FILES: Final = {
    "regional_districts.geojson": "Regional District",
    "municipalities.geojson": "Municipality",
    "electoral_districts.geojson": "Electoral District",
}

# British Columbia and its waters, with a margin.
_WEST, _EAST, _SOUTH, _NORTH = -140, -113, 47, 61

_Point = Annotated[list[float], Field(min_length=2, max_length=3)]
_Ring = Annotated[list[_Point], Field(min_length=4)]
_Polygon = Annotated[list[_Ring], Field(min_length=1)]
_POLYGONS: Final = TypeAdapter(list[_Polygon])


def build_boundary(record: Row) -> Row:
    """Build a boundary row, public by default. The full `geometry` is dropped, since the app never serves it."""
    boundary_id = record_id(record, "Boundary")
    if not isinstance(record.get("type"), str) or not has_value(record["type"]):
        raise BadRecord(f"Boundary {boundary_id} has no type")
    if not as_object(record.get("simplifiedGeometry")):
        raise BadRecord(f"Boundary {boundary_id} has no simplifiedGeometry object")
    if fault := _outline_fault(record["simplifiedGeometry"]):
        raise BadRecord(f"Boundary {boundary_id} has {fault}")
    row = {
        "id": boundary_id,
        "type": record["type"],
        "name": record.get("name") or "",
        "code": reference(record.get("code")) or "",
        "simplifiedGeometry": record["simplifiedGeometry"],
    }
    read = record.get("read")
    return acl.with_read(row, acl.from_upstream(read) if has_value(read) else acl.read_for(acl.PUBLIC))


def merge_boundary(built: Row, stored: Row | None) -> Row:
    if stored is None:
        return dict(built)
    if acl.is_sealed(stored):
        return dict(stored)
    read = acl.capped_by_hold_and_delete(built["read"], stored)
    return acl.with_read(stored | built | {"read": stored.get("read")}, read)


def _outline_fault(outline: Row) -> str | None:
    """Say why the map couldn't draw this outline as an area of British Columbia, or return None."""
    kind, coordinates = outline.get("type"), outline.get("coordinates")
    if kind not in ("Polygon", "MultiPolygon"):
        return f"an outline of the type {reprlib.repr(kind)}, not Polygon or MultiPolygon"
    if not coordinates:
        return "an outline without coordinates"
    try:
        polygons = _POLYGONS.validate_python([coordinates] if kind == "Polygon" else coordinates, strict=True)
    except ValidationError as error:
        if error.errors()[0]["type"] == "float_type":
            return f"a coordinate that isn't a number: {reprlib.repr(error.errors()[0]['input'])}"
        return f"an outline that isn't a {kind}, whose rings each have four or more [longitude, latitude] points"
    for ring in chain.from_iterable(polygons):
        for longitude, latitude, *_ in ring:
            if not (_WEST <= longitude <= _EAST and _SOUTH <= latitude <= _NORTH):
                return (
                    f"the point [{longitude}, {latitude}], which is outside British Columbia. "
                    "Points are [longitude, latitude], in degrees"
                )
        if ring[0] != ring[-1]:
            return "a ring that doesn't end at its first point"
    return None
