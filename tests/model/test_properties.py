"""What must hold for any read list, any stored row and any JSON that upstream sends."""

from contextlib import suppress
from copy import deepcopy
from itertools import combinations, product

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from ops.model import acl
from ops.model.boundaries import build_boundary, merge_boundary
from ops.model.derived import with_derived
from ops.model.documents import build_document, cap_document, merge_document, parent_ref
from ops.model.project_fields import COPIED
from ops.model.projects import merge_project, narrow_project, withdraw_project
from ops.model.registry import build_registry, flatten_track
from ops.model.rows import BadRecord
from ops.model.storage import why_unstorable

quickly = settings(max_examples=80, deadline=None, database=None, suppress_health_check=list(HealthCheck))

THEN = "2026-01-01T00:00:00.000Z"
NAMES = ["compliance", "team", "staff", "idir", "public", "sysadmin", "demi-admin", "project-team"]
SHORT_READS = [None, *(list(names) for size in range(4) for names in combinations(NAMES, size))]

read_lists = st.lists(st.sampled_from(NAMES), max_size=3)
reads = st.none() | read_lists
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8)
json_values = st.recursive(
    scalars | st.sampled_from([THEN, "121°30'W", "50.2", "e1", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["_id", "name", "coordinates"]), inner),
    max_leaves=4,
)
guards = st.fixed_dictionaries(
    {"read": read_lists, "novel": st.integers()},
    optional={
        "ownRead": reads,
        "isDeleted": st.booleans(),
        **dict.fromkeys(("levelHeldAt", "sealedAt", "demiOwnedAt"), st.sampled_from([THEN, None])),
    },
)


def some_of(*fields, values=json_values):
    return st.dictionaries(st.sampled_from(fields), values, max_size=5)


plain = st.sampled_from([None, "", "a", " b ", False, ["c"], {"_id": "a", "name": "A"}, THEN, "1970-01-01"])
track_records = some_of("name", "type_name", "project_state_name", "ea_certificate", values=plain).map(
    lambda fields: {"track_project_id": 7, "epic_guid": "e1"} | fields
)
eagle_records = st.builds(
    lambda read, fields: {"_id": "e1", "name": "Mine", "read": read} | fields,
    reads,
    some_of(
        *("status", "proponent", "proponentId", "sector", "pins", "featuredDocuments", "legislation_2018"),
        *("dateAdded", "dateUpdated", "currentPhaseName", "eacDecision", "legislationYear", "legislationYearList"),
        values=plain | st.sampled_from([2002, 2018, [2002], {"_id": "b"}]),
    ),
)


def project(track, eagle):
    return build_registry([track] if track else [], [eagle] if eagle else []).projects[0]


def test_no_short_read_list_is_wider_than_either_side_after_a_cap():
    for own, parent in product(SHORT_READS, repeat=2):
        capped = acl.cap(own, parent)
        assert acl.level(capped) == min(acl.level(own), acl.level(parent))
        assert not acl.is_wider(capped, parent)
        assert not acl.is_wider(capped, own)
        assert acl.cap(capped, parent) == capped == acl.cap(own, capped)


@quickly
@given(json_values | reads, json_values | reads)
def test_the_acl_rules_take_any_json(own, parent):
    assert not acl.is_wider(acl.cap(own, parent), parent)
    assert not acl.is_wider(own, own)
    assert acl.from_upstream(acl.from_upstream(own)) == acl.from_upstream(own)
    assert acl.level(acl.from_upstream(own)) != acl.SEALED


@quickly
@given(reads, guards, reads)
def test_a_document_merge_is_stable_and_never_wider_than_its_hold_or_project(read, stored, parent_read):
    built, parent = build_document({"_id": "d1", "read": read}, "7", {}), {"read": parent_read}
    before = deepcopy((built, stored, parent))
    row = merge_document(built, stored, parent)
    assert (built, stored, parent) == before
    assert merge_document(built, row, parent) == row
    assert row["novel"] == stored["novel"]
    assert not acl.is_wider(row["read"], parent_read)
    assert not (stored.get("levelHeldAt") and acl.is_wider(row["read"], stored["read"]))
    assert not (stored.get("isDeleted") and acl.level(row["read"]) > acl.STAFF)


@quickly
@given(guards, st.sampled_from(["eagle", "demi"]), reads)
def test_the_cascade_only_narrows_and_finishes_in_one_pass(fields, system, parent_read):
    stored = fields | {"sourceSystem": system}
    row = cap_document(stored, parent_read)
    assert not acl.is_wider(row["read"], stored["read"])
    assert not acl.is_wider(row["read"], parent_read)
    assert cap_document(row, parent_read) == row


@quickly
@given(track_records, st.none() | eagle_records, track_records, st.none() | eagle_records, guards, st.none() | guards)
@example(
    track={"track_project_id": 7, "epic_guid": "e1"},
    eagle={"_id": "e1", "name": "Mine", "read": None},
    old_track={"track_project_id": 7, "epic_guid": "e1"},
    old_eagle=None,
    fields={"read": [], "novel": 0, "levelHeldAt": "2026-01-01T00:00:00.000Z"},
    twin_fields={"read": ["sysadmin"], "levelHeldAt": "2026-01-01T00:00:00.000Z"},
)
def test_a_project_merge_is_stable_and_never_wider_than_a_hold(track, eagle, old_track, old_eagle, fields, twin_fields):
    built = project(track, eagle)
    stored = merge_project(project(old_track, old_eagle), None) | fields
    twin = twin_fields and project(None, {"_id": "e1"}) | twin_fields
    before = deepcopy((built, stored, twin))
    row = merge_project(built, stored, twin)
    assert (built, stored, twin) == before
    assert merge_project(built, row, twin) == row
    assert row["novel"] == stored["novel"]
    assert acl.is_sealed(stored) or with_derived(row) == row
    if stored.get("levelHeldAt") or stored.get("demiOwnedAt") or not eagle:
        assert not acl.is_wider(row["read"], stored["read"])
    if twin and twin.get("levelHeldAt") and not old_eagle:
        assert not acl.is_wider(row["read"], twin["read"])


@quickly
@given(guards, reads)
def test_withdrawing_or_narrowing_a_project_never_widens_it(fields, limit):
    row = {"id": "eagle-e1"} | fields
    assert not acl.is_wider(withdraw_project(row)["read"], row["read"])
    assert not acl.is_wider(narrow_project(row, limit)["read"], row["read"])
    assert not acl.is_wider(narrow_project(row, limit)["read"], limit)


@quickly
@given(
    some_of("_id", "project", "read", "displayName", "internalExt", "internalSize", "type", "datePosted", "legislation")
)
def test_any_document_gives_a_whole_row_or_a_bad_record(fields):
    assert isinstance(parent_ref(fields), str | None)
    with suppress(BadRecord):
        row = merge_document(build_document({"_id": "d1"} | fields, "7", {}), None, None)
        assert row["read"]
        assert isinstance(why_unstorable("documents", row), str | None)


@quickly
@given(
    some_of("id", "epic_guid", "name", "latitude", "longitude", "proponent", "sub_type"),
    some_of("_id", "read", "name", "centroid", "proponent", "legislation_2018", "currentLegislationYear"),
    some_of(*COPIED),
)
def test_any_project_gives_a_whole_row_or_a_bad_record(track, eagle, copied):
    with suppress(BadRecord):
        flat = flatten_track({"id": 7, "epic_guid": "e1"} | track)
        for built in build_registry([flat], [{"_id": "e1"} | copied | eagle]).projects:
            row = merge_project(built, merge_project(built, None))
            assert row["read"]
            assert isinstance(why_unstorable("projects", row), str | None)


entries = some_of(
    *("name", "stage", "phaseIds", "startDate", "commentPeriodId", "fromYear", "currentPhase", "decision"),
    *("trackWorkId", "workId", "workTypeCode", "actYear", "eaAct", "eaActName", "source", "phases"),
).map(lambda fields: {"legislationYear": 2018, "workTypeId": 6, "isActive": True} | fields)


@quickly
@given(
    some_of("vis", "legislationYearList", "legislation_2018", "currentPhaseName", "eacDecision", "eaCertificate"),
    some_of(
        *("works", "phases", "documentPhases", "legislationTransitions", "assessments"),
        values=json_values | st.lists(entries, max_size=3),
    ),
)
def test_any_stored_project_can_be_derived_from_in_one_pass(fields, lists):
    stored = {"legislationYear": 2018} | fields | lists
    before = repr(stored)
    row = with_derived(stored)
    assert repr(stored) == before
    assert repr(with_derived(row)) == repr(row)


@quickly
@given(some_of("_id", "type", "name", "code", "read", "simplifiedGeometry"), guards)
def test_any_boundary_gives_a_stable_row_or_a_bad_record(fields, stored):
    outline = {"type": "Polygon", "coordinates": [[[-125, 55], [-124, 55], [-124, 56], [-125, 55]]]}
    with suppress(BadRecord):
        built = build_boundary({"_id": "b1", "type": "Municipality", "simplifiedGeometry": outline} | fields)
        row = merge_boundary(built, stored)
        assert merge_boundary(built, row) == row
        assert row["novel"] == stored["novel"]
