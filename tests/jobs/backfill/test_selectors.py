"""--project and --ids."""

from pathlib import Path

import pytest

from ops.sandbox.faults import before, cosmos_query
from tests.support import report, table, writes

EAGLE_ID = "5cf00c03a266b7e187750001"


def test_ids_mend_only_those_documents_and_their_orphans_without_a_state_file(demi):
    for id, project in {"named": "1", "sibling": "1", "loose": None, "other": "2"}.items():
        demi.add(id, project)
        demi.add_orphan(f"{id}::gone", project)
    demi.add_orphan("deleted::gone")

    dry = demi.dry(ids="named,loose").result
    assert (dry.drift, writes(demi.sandbox)) == (6, [])
    assert "--ids named,loose" in dry.next_command

    result = demi.live(ids="named,loose").result
    assert (result.status, result.counters["documents"], result.counters["unreached"]) == ("passed", 2, 0)
    assert [demi.agrees(id) for id in ("named", "loose", "sibling", "other")] == [True, True, False, False]
    assert sorted(demi.indexed()) == ["deleted::gone", "other::gone", "sibling::gone"]
    assert not demi.state_file.exists()


def test_a_file_of_ids_may_name_a_project_and_a_document_by_eagles_id(demi):
    demi.add("ours", "1", eagleId=EAGLE_ID)
    demi.add("sibling", "1")
    demi.add("under", "2")
    demi.add_orphan("deleted::gone", "2")
    Path("ids.txt").write_text(f"{EAGLE_ID.upper()}\n2\nunder\n")
    result = demi.live(ids="ids.txt").result
    assert [demi.agrees(id) for id in ("ours", "under", "sibling")] == [True, True, False]
    assert (result.counters["documents"], demi.indexed()) == (2, [])


@pytest.mark.parametrize("name", ["1", EAGLE_ID, f"eagle-{EAGLE_ID}"])
def test_any_name_of_a_project_chooses_it_with_its_twin(demi, name):
    for project in ("1", f"eagle-{EAGLE_ID}"):
        demi.cosmos.put("projects", {"id": project, "eagleId": EAGLE_ID})
        demi.add(f"in-{project}", project)
    demi.add("other", "2")
    demi.live(project=name)
    assert (demi.agrees("in-1", f"in-eagle-{EAGLE_ID}"), demi.agrees("other")) == (True, False)


@pytest.mark.parametrize("project", ["AB", "site 7.1"])
def test_a_project_is_taken_as_its_documents_spell_it(demi, project):
    demi.add("a", project)
    demi.live(project=project)
    assert demi.agrees("a")


def test_a_project_whose_documents_are_all_gone_loses_its_orphans(demi):
    demi.cosmos.put("projects", {"id": "1"})
    demi.add_orphan("deleted::gone")
    demi.add_orphan("elsewhere::gone", "2")
    assert (demi.live(project="1").result.status, demi.indexed()) == ("passed", ["elsewhere::gone"])


def test_a_deleted_document_can_be_named_for_its_orphans_and_keeps_the_chunks_that_remain(demi):
    demi.add("deleted", chunks=1)
    demi.cosmos.delete("documents", "deleted", "1")
    for chunk in ("deleted::c000", "deleted::gone", "another::gone"):
        demi.add_orphan(chunk)
    result = demi.live(ids="deleted").result
    assert (result.status, result.counters["chunksWithoutDocument"]) == ("passed", 1)
    assert sorted(demi.indexed()) == ["another::gone", "deleted::c000"]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"ids": "a,typo"}, "typo names no row"),
        ({"ids": ","}, "has no id"),
        ({"project": "11"}, "No project has the id 11"),
        ({"project": "a"}, "No project has the id a"),
        ({"ids": "a", "pending": True}, "two scopes"),
        ({"ids": "a", "project": "1"}, "two scopes"),
    ],
)
def test_a_selector_that_matches_nothing_or_meets_another_is_refused(demi, given, reason):
    demi.add("a")
    result = demi.live(**given).result
    assert (result.status, reason in result.message, writes(demi.sandbox)) == ("refused", True, [])


def test_a_named_document_that_moves_before_the_walk_is_followed(demi):
    demi.add("a")
    demi.add_orphan("a::gone")
    demi.faults.on(cosmos_query("chunks"), before(lambda: demi.edit("a", projectId="2")))
    assert demi.live(ids="a").result.status == "passed"
    assert (demi.agrees("a"), demi.indexed()) == (True, [])


def test_a_sealed_document_is_mended_without_naming_its_project(demi):
    demi.add("a", "secret-project", read=["compliance"], sealedAt="2026-01-01")
    demi.add_orphan("a::gone", "secret-project")
    job = demi.live(ids="a")
    assert (demi.agrees("a"), [row["Outcome"] for row in table(job, "orphans")]) == (True, ["deleted"])
    assert "secret-project" not in report(job) + job.run.folder.result_file.read_text()
