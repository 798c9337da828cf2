import pytest

from ops.model.boundaries import build_boundary, merge_boundary
from ops.model.rows import BadRecord

RING = [[-125, 55], [-124.5, 55], [-124.5, 55.5], [-125, 55]]
SHAPE = {"type": "Polygon", "coordinates": [RING]}
RECORD = {"_id": "b1", "type": "Municipality", "name": "Atlin", "simplifiedGeometry": SHAPE, "geometry": SHAPE}
THEN = "2026-01-01T00:00:00.000Z"


def test_a_boundary_is_public_and_drops_its_full_geometry():
    assert build_boundary(RECORD | {"code": 39, "read": []}) == {
        "id": "b1",
        "type": "Municipality",
        "name": "Atlin",
        "code": "39",
        "simplifiedGeometry": SHAPE,
        "read": ["staff", "idir", "public"],
        "isPublished": True,
    }


def test_a_boundary_with_its_own_read_list_keeps_it():
    row = build_boundary(RECORD | {"read": ["sysadmin"]})
    assert (row["read"], row["isPublished"], row["code"]) == (["sysadmin"], False, "")


@pytest.mark.parametrize("field", ["_id", "type", "simplifiedGeometry"])
def test_a_missing_field_is_named(field):
    with pytest.raises(BadRecord, match=f"(b1|'Atlin') has no (usable )?{field}"):
        build_boundary(RECORD | {field: None})


@pytest.mark.parametrize(
    ("outline", "cause"),
    [
        ({"type": "Polygon"}, "without coordinates"),
        (SHAPE | {"coordinates": []}, "without coordinates"),
        (SHAPE | {"coordinates": [[]]}, "isn't a Polygon"),
        (SHAPE | {"coordinates": RING}, "isn't a Polygon"),
        (SHAPE | {"coordinates": [RING[:2]]}, "isn't a Polygon"),
        (SHAPE | {"type": "MultiPolygon"}, "isn't a MultiPolygon"),
        ({"type": "MultiPolygon", "coordinates": [[RING], []]}, "isn't a MultiPolygon"),
        ({"type": "Point", "coordinates": RING[0]}, "the type 'Point'"),
        (SHAPE | {"coordinates": [[*RING, RING[1]]]}, "doesn't end at its first point"),
        (SHAPE | {"coordinates": [[[str(x), y] for x, y in RING]]}, "isn't a number: '-125'"),
        (SHAPE | {"coordinates": [[[y, x] for x, y in RING]]}, "outside British Columbia"),
        (SHAPE | {"coordinates": [[[-x, y] for x, y in RING]]}, "outside British Columbia"),
        (SHAPE | {"coordinates": [RING, [[1_200_000, 500_000]] * 4]}, "outside British Columbia"),
    ],
)
def test_an_outline_that_the_map_couldnt_draw_in_the_province_is_refused(outline, cause):
    with pytest.raises(BadRecord, match=f"Boundary b1 has .*{cause}"):
        build_boundary(RECORD | {"simplifiedGeometry": outline})


def test_islands_holes_and_heights_are_kept_as_they_are():
    outline = {"type": "MultiPolygon", "coordinates": [[RING, RING], [[[*point, 0] for point in RING]]]}

    assert build_boundary(RECORD | {"simplifiedGeometry": outline})["simplifiedGeometry"] == outline


def test_a_merge_changes_only_the_seeds_fields():
    row = merge_boundary(build_boundary(RECORD), None) | {"read": ["public", "idir", "staff"], "novel": 1}
    assert merge_boundary(build_boundary(RECORD), row | {"name": "Old"}) == row


@pytest.mark.parametrize("guard", [{"read": ["compliance"], "sealedAt": THEN}, {"read": ["team"], "levelHeldAt": THEN}])
def test_a_seal_or_hold_stands(guard):
    row = build_boundary(RECORD) | guard | {"isPublished": False}
    assert merge_boundary(build_boundary(RECORD), row) == row
