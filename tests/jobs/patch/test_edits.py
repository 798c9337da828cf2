"""How a rule's fields are set and removed, and what follows them."""

import pytest

from ops.jobs.patch import REMOVE, Patch
from ops.jobs.patch.edits import with_edits
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from tests import world
from tests.jobs.patch.helpers import only, rule
from tests.support import contents, failed_gates, run, table

ROW = {"id": "a", "tags": ["x"], "sources": {"track": None, "eagle": {"region": "Skeena", "name": "A"}}}


@pytest.mark.parametrize(
    ("edits", "sources"),
    [
        ({"sources.eagle.region": "Peace"}, {"track": None, "eagle": {"region": "Peace", "name": "A"}}),
        ({"sources": {"eagle": {"region": "Peace"}}}, {"track": None, "eagle": {"region": "Peace", "name": "A"}}),
        ({"sources.eagle.region": REMOVE}, {"track": None, "eagle": {"name": "A"}}),
        ({"sources": {"eagle": REMOVE, "track": {"id": 1}}}, {"track": {"id": 1}}),
        ({"sources": {}}, ROW["sources"]),
        ({"sources.track.id": REMOVE, "absent.field": REMOVE}, ROW["sources"]),
    ],
)
def test_a_nested_field_is_set_or_removed_alone(edits, sources):
    assert with_edits(ROW, edits) == ROW | {"sources": sources}


@pytest.mark.parametrize(
    "edits", [{"tags.0": "y"}, {"sources..name": "B"}, {1: "B"}, {"sources": {"eagle.name": "B"}}, {"tags": [REMOVE]}]
)
def test_an_edit_that_names_no_field_is_an_error(edits):
    with pytest.raises((TypeError, ValueError)):
        with_edits(ROW, edits)


def test_a_stored_name_with_dots_can_be_removed():
    assert with_edits(ROW | {"sources.eagle.region": "Peace"}, {"sources.eagle.region": REMOVE}) == ROW


def test_a_removed_field_leaves_the_index_and_comes_back_with_a_restore(current):
    earlier = contents(current)
    removal = rule("projects", "return {'description': REMOVE, 'sources.eagle.name': REMOVE}", only(1))

    live = run(Patch, current, rule=removal, live=True)

    assert "description" not in world.project(current, "1")
    assert "name" not in world.project(current, "1")["sources"]["eagle"]
    assert [row["description"] for row in current.search.rows("projects") if row["id"] == "1"] == [None]
    assert "(absent)" in table(live, "landed_updated")[0]["What differs"]
    run(Restore, current, run=live.run.folder.path, live=True)
    assert contents(current) == earlier


@pytest.mark.large_corpus
@pytest.mark.parametrize("edits", ["{'s3Key': REMOVE}", "{'extra.note': REMOVE}", "{'extra': {'note': None}}"])
def test_removing_a_field_from_more_rows_than_the_ceiling_needs_a_plan(current, edits):
    current.cosmos.put_many("documents", [row | {"extra": {"note": "N"}} for row in world.documents(current)])

    assert failed_gates(run(Patch, current, rule=rule("documents", f"return {edits}"), live=True)) == ["needs_plan"]


def test_rewriting_the_text_of_more_chunks_than_the_ceiling_needs_a_plan(current):
    assert failed_gates(run(Patch, current, rule=rule("chunks", "return {'content': '-'}"), live=True)) == [
        "needs_plan"
    ]


def test_the_sort_key_and_the_label_follow_as_a_seed_would_set_them(current):
    id = world.extracted(current)[0]
    type_id = world.another_type(current, id)
    edits = {"displayName": "Étude 2", "typeId": type_id, "milestoneId": "f" * 24, "projectPhaseId": None}

    run(Patch, current, rule=rule("documents", f"return {edits}", only(id)), live=True)

    assert world.document(current, id)["displayNameSort"] == "etude 000000000002"
    world.eagle_edits(
        current, "Document", id, displayName="Étude 2", type=type_id, milestone="f" * 24, projectPhase=None
    )
    assert run(Seed, current).result.headline == "Nothing would change."


def test_a_rule_that_sets_no_list_id_doesnt_ask_eagle(current):
    run(Patch, current, rule=rule("documents", "return {'region': 'Peace'}"), live=True)

    assert "eagle" not in {request.service for request in current.requests}
