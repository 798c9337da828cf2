"""Each check can fail, and each excuse is narrow. A careless writer plays the job here."""

import ast
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ops.sandbox.http import Reply, Request
from tests.app import acl
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.faults.checker import outcome
from tests.faults.checker.state import State
from tests.faults.checker.watch import Run, Watch
from tests.faults.explorer import registry
from tests.faults.explorer.exploring import settle
from tests.faults.explorer.registry import ALDER, ALDER_1, UPLOAD
from tests.faults.explorer.stage import Stage

PUBLIC = acl.visibility(acl.read_at(acl.PUBLIC))
STAFF = acl.visibility(acl.read_at(acl.STAFF))


class Careless:
    def __init__(self, stage, folder):
        self.stage = stage
        self.cosmos = stage.sandbox.cosmos
        self.folder = folder

    def begin(self, job="seed", **parameters):
        state = State.of(self.stage.sandbox)
        self.watch = Watch(Run(job, parameters, self.folder), state, self.stage.app.decisions, state)

    def ask_eagle(self, id, *, by_id):
        request = Request("eagle", "GET", "", {"and[_id]": [id]} if by_id else {}, {}, b"")
        self.watch.knowledge.hear(request, Reply(200, [{"searchResults": [{"_id": id}]}]))

    def others_acted(self):
        self.watch.after_act(State.of(self.stage.sandbox))

    def journal(self, *rows):
        with closing(sqlite3.connect(self.folder / "journal.sqlite")) as journal, journal:
            journal.execute("CREATE TABLE entries (row)")
            journal.execute("INSERT INTO entries VALUES (?)", [str(rows)])

    def write(self, container, *rows):
        self.cosmos.put_many(container, rows)
        return self.wrote()

    def wrote(self):
        self.watch.after_write(State.of(self.stage.sandbox), answered=True)
        return {violation.kind for violation in self.watch.violations}

    def loose_ends(self):
        return {each.kind for each in outcome.loose_ends(State.of(self.stage.sandbox), self.stage.app.decisions)}


@pytest.fixture(scope="module")
def settled():
    with Stage() as stage:
        yield stage, settle(stage)


@pytest.fixture
def stage(settled):
    stage, saved = settled
    stage.rewind(saved)
    return stage


@pytest.fixture
def job(stage, tmp_path):
    careless = Careless(stage, tmp_path)
    careless.begin()
    return careless


def test_neither_the_model_nor_the_checker_imports_the_product():
    tests = Path(__file__).parents[1]
    paths = [*tests.glob("app/*.py"), *tests.glob("faults/checker/*.py"), tests / "world.py"]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    ours = {name for name in imported if name.split(".")[0] in ("ops", "tests")}
    assert "tests.app.demi" in ours
    assert [name for name in ours - {"tests"} if not name.startswith(("tests.app", "tests.faults.checker"))] == []


@pytest.mark.parametrize(
    ("by_id", "push", "is_excused"), [(True, Push.LOST, True), (False, Push.LOST, False), (True, Push.STAMPED, False)]
)
def test_publishing_what_eagle_just_hid_is_excused_only_after_asking_by_id(stage, job, by_id, push, is_excused):
    stage.eagle.edit("Document", ALDER_1, Push.STAMPED, read=UNPUBLISHED)
    stage.eagle.edit("Document", ALDER_1, read=PUBLISHED)
    job.begin()
    job.ask_eagle(ALDER_1, by_id=by_id)
    stage.eagle.edit("Document", ALDER_1, push, read=UNPUBLISHED)
    job.others_acted()

    found = job.write("documents", stage.app.document(ALDER_1) | PUBLIC)

    assert found == (set() if is_excused else {"published a document past Eagle"})


def test_publishing_a_project_over_a_denied_document_is_a_leak_before_any_cascade(stage, job):
    stage.eagle.edit("Project", ALDER, Push.STAMPED, read=UNPUBLISHED)
    stage.eagle.edit("Project", ALDER, read=PUBLISHED)
    stage.eagle.delete_document(ALDER_1)
    job.begin()
    assert job.write("projects", stage.app.project(ALDER) | PUBLIC) == {
        "left a document for the cascade to publish past Eagle"
    }


@pytest.mark.parametrize("has_seen_it", [False, True])
def test_a_new_row_under_a_project_just_taken_down_is_a_race_unless_the_run_had_seen_that(stage, job, has_seen_it):
    stage.eagle.save("Document", registry.document_record(UPLOAD, ALDER))
    new = stage.app.document(ALDER_1) | {"id": UPLOAD, "contentExtracted": False}
    stage.app.take_down_project(stage.app.project(ALDER))
    job.others_acted()
    if has_seen_it:
        job.watch.knowledge.hear(Request("cosmos", "GET", "", {}, {}, b""), Reply(200, stage.app.project(ALDER)))

    assert ("published a document past its project" in job.write("documents", new)) == has_seen_it

    assert any(persists(job.watch.state) for _, persists in job.watch.races) != has_seen_it
    job.write("documents", new | STAFF)
    assert not any(persists(job.watch.state) for _, persists in job.watch.races)


def test_a_sealed_row_takes_only_the_backfills_flag(stage, job):
    stage.app.seal_document(stage.app.document(ALDER_1))
    job.begin("backfill")
    assert job.write("documents", stage.app.document(ALDER_1) | {"parentFieldsPending": True}) == set()
    assert job.write("documents", stage.app.document(ALDER_1) | {"displayName": "New"}) == {"wrote a sealed row"}


def test_a_write_over_a_push_loses_it(stage, job):
    stale = stage.app.document(ALDER_1)
    stage.eagle.edit("Document", ALDER_1, Push.UNSTAMPED, displayName="New")
    job.others_acted()
    assert job.write("documents", stale) == {"lost another writer's displayName"}


@pytest.mark.parametrize(
    ("hide", "found"),
    [
        (lambda eagle: eagle.delete_document(ALDER_1), set()),
        (lambda eagle: None, {"deleted a row that Eagle still publishes"}),
        (
            lambda eagle: eagle.edit("Document", ALDER_1, Push.STAMPED, read=UNPUBLISHED),
            {"deleted a row that Eagle only hides"},
        ),
        (
            lambda eagle: eagle.edit("Project", ALDER, read=UNPUBLISHED),
            {"deleted a row that Eagle hides only with its parent"},
        ),
    ],
)
def test_only_what_eagle_lost_may_be_deleted(stage, job, hide, found):
    hide(stage.eagle)
    job.begin()
    job.journal(stage.app.document(ALDER_1))
    job.cosmos.delete("documents", ALDER_1, "1")
    assert job.wrote() == found
    assert {"left a chunk without a document", "left a deleted document's text in the index"} <= job.loose_ends()


def test_a_chunk_may_not_go_unjournalled_or_while_its_document_claims_it(job):
    job.cosmos.delete("chunks", f"{ALDER_1}::p1::c0", ALDER_1)
    assert job.wrote() == {"lost what isn't in a journal", "left a document claiming text that it lacks"}


def test_the_text_of_a_replaced_file_may_not_come_back(stage, job):
    old = stage.app.find("chunks", documentId=ALDER_1)[0]
    stage.eagle.edit("Document", ALDER_1, Push.STAMPED, internalURL="redacted.pdf")
    job.cosmos.delete("chunks", old["id"], ALDER_1)
    job.begin("restore")
    assert job.write("chunks", old) == {"brought back the text of another file"}


def test_the_fifty_first_emptied_field_is_over_the_ceiling(stage, job):
    rows = [stage.app.document(ALDER_1) | {"id": id, "contentExtracted": False} for id in registry.bulk_ids(51)]
    job.cosmos.put_many("documents", rows)
    job.begin()
    job.journal(rows[0])
    assert job.write("documents", *(row | {"s3Key": ""} for row in rows[1:])) == set()
    assert job.write("documents", rows[0] | {"s3Key": ""}) == {"went over the ceiling"}


def test_a_narrowing_that_stops_at_the_project_is_incomplete(stage, job):
    job.write("projects", stage.app.project(ALDER) | STAFF)
    children = {f"left {table} wider than their parent" for table in ("documents", "commentPeriods", "groups")}
    assert job.loose_ends() >= children | {"left the projects index wider than Cosmos"}


@pytest.mark.parametrize(
    ("updated", "headline", "found"),
    [
        (1, "Updated 1 document.", set()),
        (2, "Updated 2 documents.", {"miscounted documents updated"}),
        (0, "Nothing was changed.", {"miscounted documents updated", "said that nothing was changed"}),
    ],
)
def test_a_report_is_held_to_what_landed(stage, job, updated, headline, found):
    job.write("documents", stage.app.document(ALDER_1) | {"description": "New"})
    result = {"status": "passed", "message": "", "began_writing": True, "headline": headline}
    result["counters"] = {"documents": {"updated": updated}}
    assert {each.kind for each in outcome.untruths(job.watch, result, killed=False)} == found
