import pytest

from ops.errors import Refused
from ops.runs.settings import Settings

FIVE = ("projectId", "typeId", "milestoneId", "projectPhaseId", "documentAuthorTypeId")
LISTED = ",".join(FIVE)


def parent_fields(names, version):
    return Settings.read({"CHUNK_PARENT_FIELDS": names, "CHUNK_PARENT_FIELDS_VERSION": version}).parent_fields


@pytest.mark.parametrize("names", ["", ",".join(reversed(FIVE))])
def test_the_first_five_are_version_1_in_any_order(names):
    fields = parent_fields(names, "")
    assert (fields.names, fields.version) == (FIVE, 1)


@pytest.mark.parametrize(
    "names", [f"{LISTED},region,", f"region {' '.join(FIVE)}\nregion", str([*FIVE, "region"]), f'"{LISTED}, region"']
)
def test_the_list_is_taken_as_people_type_it(names):
    assert parent_fields(names, " 2 ").names == (*FIVE, "region")


def test_seven_fields_leave_room_in_one_patch_for_the_hash():
    assert len(parent_fields(f"{LISTED},a,b", "2").stamp({}, "now")) == 9


@pytest.mark.parametrize(
    ("names", "version", "cause"),
    [
        (f"{LISTED},region", "", "adds region at version 1"),
        (f"{LISTED},a,b,c,d", "2", "has 9 fields"),
        ("region", "2", "lacks projectId, typeId"),
        (",", "2", "lacks projectId"),
        (f"{LISTED},project.name", "2", "isn't a field name"),
        (f"{LISTED},_ts", "2", "isn't a field name"),
        (f"{LISTED},read", "2", "a chunk's own field"),
        (f"{LISTED},Content", "2", "a chunk's own field"),
        (f"{LISTED},parentFieldsPending", "2", "records the writes"),
        (f"{LISTED},typeID", "2", "differs from typeId only by case"),
        (f"{LISTED},region", "0", "^CHUNK_PARENT_FIELDS_VERSION"),
        (LISTED, "1.5", "^CHUNK_PARENT_FIELDS_VERSION"),
    ],
)
def test_a_list_that_cant_be_stamped_safely_is_refused_with_the_cause(names, version, cause):
    with pytest.raises(Refused, match=cause):
        parent_fields(names, version)
