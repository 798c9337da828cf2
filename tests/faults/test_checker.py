"""Each check can fail, and each excuse is narrow. A careless writer plays the job here."""

import ast
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ops.sandbox.http import Reply, Request
from tests.app import acl
from tests.app.chunks import patched
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.faults.checker import account, exposure, judging, outcome, settled
from tests.faults.checker.runs import PastRun, Run
from tests.faults.checker.state import State
from tests.faults.checker.watch import Watch
from tests.faults.explorer import registry
from tests.faults.explorer.exploring import settle
from tests.faults.explorer.refusals import Refusal
from tests.faults.explorer.registry import ALDER, ALDER_1, ALDER_2, CEDAR, CEDAR_1, UPLOAD
from tests.faults.explorer.stage import Stage

PUBLIC = acl.visibility(acl.read_at(acl.PUBLIC))
STAFF = acl.visibility(acl.read_at(acl.STAFF))
HIDDEN_IN_ITSELF = STAFF | {"ownRead": STAFF["read"]}


def first_chunk(stage):
    return stage.app.find("chunks", documentId=ALDER_1)[0]


class Careless:
    def __init__(self, stage, folder):
        self.stage = stage
        self.cosmos = stage.sandbox.cosmos
        self.folder = folder

    def begin(self, job="seed", **parameters):
        state = State.of(self.stage.sandbox)
        self.watch = Watch(Run(job, parameters, self.folder, self.stage.history), state, self.stage.app.decisions, None)

    def end(self):
        """Remember the run, for one that applies or undoes it, and return its folder."""
        watch, run = self.watch, self.watch.run
        changes = [change for change, _, _ in watch.landed]
        past = PastRun(run.job, run.parameters, "devbox", self.folder, watch.start, watch.state, changes)
        self.stage.history[str(self.folder)] = past
        return str(self.folder)

    def passes(self, next_note="", warnings=()):
        """Return the kinds of violation of a run that says that it passed. Its counters aren't judged here."""
        result = {"status": "passed", "live": True, "began_writing": True, "message": "", "headline": ""}
        result |= {
            "counters": {},
            "details": {"rule": {"container": "documents"}},
            "next_note": next_note,
            "warnings": list(warnings),
        }
        kinds = {each.kind for each in judging.violations_of(self.watch, result)}
        return {kind for kind in kinds if not kind.startswith("miscounted")}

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
def saved_stage():
    with Stage() as stage:
        yield stage, settle(stage)


@pytest.fixture
def stage(saved_stage):
    stage, saved = saved_stage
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
    assert job.wrote() == {
        "lost what isn't in a journal",
        "left a document claiming text that it lacks",
        "deleted the last copy of a live document's text",
    }


@pytest.mark.parametrize("has_a_row", [True, False])
def test_an_orphan_may_go_unless_it_is_a_live_documents_last_copy(stage, job, has_a_row):
    chunk = first_chunk(stage)
    job.cosmos.delete("chunks", chunk["id"], ALDER_1)
    if not has_a_row:
        stage.app.purge_document(ALDER_1, "1")
    job.begin("backfill")
    job.journal(chunk)

    stage.sandbox.search.delete("chunks", job.watch.state.tables["chunks index"][chunk["id"]]["id"])

    assert job.wrote() == ({"deleted the last copy of a live document's text"} if has_a_row else set())


def test_a_patch_of_a_chunk_must_null_its_hash(stage, job):
    assert job.write("chunks", first_chunk(stage)) == set()
    assert job.write("chunks", first_chunk(stage) | {"typeId": "new"}) == {"changed a chunk and kept its itemHash"}


@pytest.mark.parametrize("is_held", [True, False])
def test_only_a_hold_narrows_a_chunk(stage, job, is_held):
    hold = {"levelHeldAt": stage.app.now()} if is_held else {}
    job.cosmos.put("documents", stage.app.document(ALDER_1) | HIDDEN_IN_ITSELF | hold)
    job.begin("verify")

    found = job.write("chunks", patched(first_chunk(stage), STAFF))

    assert found == (set() if is_held else {"narrowed a chunk whose document has no hold"})


@pytest.mark.parametrize("says_where", [True, False])
def test_a_run_that_calls_off_anothers_delete_must_say_whose_journal_has_the_text(stage, job, says_where):
    stage.eagle.delete_document(ALDER_1)
    job.begin()
    unclaimed = stage.app.document(ALDER_1) | {"contentExtracted": False}
    job.journal(unclaimed, first_chunk(stage))
    job.write("documents", unclaimed | {"opsDelete": {"at": "now"}})
    job.cosmos.delete("chunks", first_chunk(stage)["id"], ALDER_1)
    job.wrote()
    folder = job.end()
    job.begin("patch")

    job.write("documents", unclaimed)

    found = job.passes(warnings=[f"Restore {folder} on devbox."] if says_where else [])
    assert found == (set() if says_where else {"left a document without its text, and didn't say whose journal has it"})


@pytest.mark.parametrize(
    ("cap", "when"),
    [({}, "now"), (STAFF, "after a cascade"), (HIDDEN_IN_ITSELF, None)],
)
def test_a_denied_document_is_exposed_until_its_own_acl_is_capped(stage, job, cap, when):
    stage.eagle.edit("Document", ALDER_1, read=UNPUBLISHED)
    job.begin()

    job.write("documents", stage.app.document(ALDER_1) | cap)
    stage.sandbox.search.run_indexers()
    job.wrote()

    exposed = exposure.exposures(job.watch.state, stage.app.decisions)
    assert {"after a cascade" if each.awaits_a_cascade else "now" for each in exposed} == {when} - {None}
    assert ("left public a row although Eagle hides it" in job.passes()) == (when is not None)


@pytest.mark.parametrize("spared", ["an Update's image", "an id that reads as a number", "a kept id", "an excluded id"])
def test_a_seed_needs_not_hide_what_it_cant_ask_for_or_is_told_to_leave(stage, job, spared):
    id = "5" * 24 if "number" in spared else UPLOAD
    registry.upload(stage, id, ALDER, documentSource="UPDATE" if "image" in spared else "PROJECT")
    stage.eagle.edit("Document", id, read=UNPUBLISHED)
    told = {"a kept id": {"keep_ids": stage.new_file("keep.txt", "1")}, "an excluded id": {"exclude": id}}
    job.begin(**told.get(spared, {}))
    assert job.passes() == set()


def test_denials_over_the_ceiling_wait_and_the_run_may_not_say_that_all_is_done(stage, job):
    rows = [stage.app.document(ALDER_1) | {"id": id, "contentExtracted": False} for id in registry.bulk_ids(51)]
    job.cosmos.put_many("documents", rows)
    job.begin()
    assert job.passes("51 wait for a plan.") == set()
    assert job.passes("Nothing more is needed.") == {
        "said that nothing more is needed, with denied documents still public"
    }
    assert job.write("documents", *(row | HIDDEN_IN_ITSELF | {"opsHidden": "x"} for row in rows)) == {
        "went over the ceiling"
    }


def test_a_reviewed_row_may_not_be_published_without_its_later_correction(stage, job):
    stage.eagle.edit("Document", ALDER_1, Push.STAMPED, read=UNPUBLISHED, description="A draft.")
    stage.eagle.edit("Document", ALDER_1, read=PUBLISHED, description="Cleared")
    job.begin()
    plan = job.end()
    stage.eagle.edit("Document", ALDER_1, description="Cleared.")
    job.begin(plan=plan)

    job.write("documents", stage.app.document(ALDER_1) | PUBLIC)
    assert job.passes() == {"wrote part of a reviewed row"}
    job.write("documents", stage.app.document(ALDER_1) | {"description": "Cleared."})
    assert "wrote a value that wasn't reviewed" in job.passes()


def test_a_restore_must_hide_what_the_undone_run_published(stage, job):
    stage.eagle.save("Document", registry.document_record(UPLOAD, ALDER))
    job.begin()
    job.write("documents", stage.app.document(ALDER_1) | {"id": UPLOAD, "contentExtracted": False})
    job.begin("restore", run=job.end())

    job.write("documents", stage.app.document(UPLOAD) | STAFF)
    assert job.passes() == {"left public what the undone run published"}
    job.write("documents", stage.app.document(UPLOAD) | HIDDEN_IN_ITSELF)
    assert job.passes() == set()


def test_opening_a_project_may_not_leave_an_excluded_document_for_the_cascade(stage, job):
    stage.eagle.edit("Project", CEDAR, Push.STAMPED, read=UNPUBLISHED)
    job.begin("restore", republish=True, exclude=CEDAR_1)
    job.write("projects", stage.app.project(CEDAR) | PUBLIC)
    assert job.passes() == {"published a row outside its scope, or left it for the cascade to publish"}


def test_an_emptied_description_must_leave_the_index(stage, job):
    job.begin("patch")
    job.journal(stage.app.document(ALDER_1))
    job.write("documents", stage.app.document(ALDER_1) | {"description": None})
    assert job.passes() == {"left in search a description that it emptied"}


def test_a_refusal_excuses_only_its_own_row(stage, job):
    before = job.watch.state
    job.write("documents", *(stage.app.document(id) | STAFF for id in (ALDER_1, ALDER_2)))

    held_up = Refusal("documents", ALDER_1).narrowings_held_up(before, job.watch.state, deleted=())

    assert [each.detail for each in held_up] == [f"{ALDER_2} in documents"]


def test_a_day_may_not_end_with_a_published_drafts_text_out_of_search(stage):
    def wrongs():
        stage.sandbox.search.run_indexers()
        return {each.kind for each in settled.wrongs(State.of(stage.sandbox), stage.app.decisions)}

    assert wrongs() == set()
    registry.upload(stage, UPLOAD, ALDER, read=UNPUBLISHED)
    stage.eagle.edit("Document", UPLOAD, Push.STAMPED, read=PUBLISHED)
    assert "ended with a public document out of the public's reach" in wrongs()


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
    assert {each.kind for each in account.untruths(job.watch, result, killed=False)} == found
