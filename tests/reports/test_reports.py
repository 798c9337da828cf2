import html
import re

import pytest

from ops.jobs.backfill import Backfill
from ops.jobs.list_ids import ListIds
from ops.jobs.public_config import PublicConfig
from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.restore import Restore
from ops.jobs.rollout import Rollout
from ops.jobs.seed import Seed
from ops.reports.html import write_report
from ops.reports.index import write_index
from ops.runs.folder import runs_in, runs_root
from ops.sandbox.faults import answer, cosmos_write
from tests import world
from tests.support import report, run, run_until_killed, table, variables

NAMES = [
    "<script>alert(1)</script><b>x</b>",
    "$5M (50%) and $6M",
    '=HYPERLINK("http://127.0.0.1")',
    'It\'s "quoted", with\na new line',
    "Sḵwx̱wú7mesh Úxwumixw, ʔaq̓am, Tŝilhqot’in, ᑕᗸᒡ",
    "{{ 7 * 7 }}",
]


def sections(page):
    return re.findall("<h2>(.*?)</h2>", page)


def marked(page):
    """The first cell of each row that stands out."""
    return re.findall(r'<tr class="marked"><td[^>]*>([^<]*)', page)


def test_awkward_names_come_through_reports_and_csvs_as_text(current):
    ids = world.extracted(current)[: len(NAMES)]
    for id, name in zip(ids, NAMES, strict=True):
        world.app_writes(current, "documents", id, displayName=name)
        current.eagle.delete("Document", id)

    review = run(ReconcileReview, current)
    seed = run(Seed, current, live=True, plan=review.run.folder.path)
    restore = run(Restore, current, run=seed.run.folder.path)

    for job, listed in ((review, "losses"), (seed, "landed_deleted"), (restore, "planned_created")):
        page = report(job)
        assert "<script>" not in page
        assert all(name in html.unescape(page) for name in NAMES)
        assert {row["Name"] for row in table(job, listed)} == {"'" + n if n.startswith("=") else n for n in NAMES}


def test_awkward_names_come_through_the_backfill_and_the_rollout_as_text(empty):
    for n, name in enumerate(NAMES):
        empty.cosmos.put("projects", {"id": str(n), "name": name, "read": world.PUBLIC})
        for id, project in ((f"named{n}", str(n)), (f"keyed{n}", name)):
            empty.cosmos.put("documents", {"id": id, "projectId": project, "read": world.PUBLIC})
            empty.cosmos.put("chunks", {"id": f"{id}::c0", "documentId": id, "projectId": project})
    empty.search.run_indexers()

    backfill, status = report(run(Backfill, empty)), run(Rollout, empty)

    drawn = set(map(html.unescape, re.findall('<th scope="row">(.*?)</th>', backfill)))
    assert {f"{' '.join(name.split())} · {n}" for n, name in enumerate(NAMES)} <= drawn
    assert "<script>" not in backfill + report(status)
    assert all(name in html.unescape(report(status)) for name in NAMES)
    assert {"'" + n if n.startswith("=") else n for n in NAMES} <= {row["Project"] for row in table(status, "callers")}


def test_awkward_names_come_through_the_list_ids_and_the_public_config_as_text(current):
    for id, name in zip(world.extracted(current), NAMES, strict=False):
        world.app_writes(current, "documents", id, displayName=name, typeId=None)
    current.eagle.config = {"ENVIRONMENT": "dev", **dict.fromkeys(NAMES, 1)}

    for page in (report(run(ListIds, current)), report(run(PublicConfig, current))):
        assert "<script>" not in page
        assert all(name in html.unescape(page) for name in NAMES)


def test_no_secret_or_contact_detail_is_in_a_report_or_its_lists(current):
    eagle_id = world.project(current, "1")["eagleId"]
    world.eagle_edits(current, "Project", eagle_id, projectLeadEmail="new@example.com", projectLead="New Lead")

    seed = run(Seed, current, live=True)

    report(seed)
    readable = [path for path in seed.run.folder.path.iterdir() if path.suffix in (".html", ".csv", ".json", ".log")]
    text = "".join(path.read_text() for path in readable)
    assert "projectLeadEmail" in text
    for hidden in (
        "example.com",
        "New Lead",
        "555-01",
        current.variables["COSMOS_KEY"],
        current.variables["SEARCH_KEY"],
    ):
        assert hidden not in text


@pytest.mark.large_corpus
def test_a_long_list_shows_a_sample_and_links_to_the_whole(empty):
    seed = run(Seed, empty)

    assert "The first 20 of 141" in report(seed)
    assert 'href="planned_created.csv"' in report(seed)
    assert len(table(seed, "planned_created")) == 141


def test_a_run_that_failed_early_shows_unknown_and_not_zero(empty):
    for record in list(empty.eagle.rows("Document")):
        empty.eagle.delete("Document", record["_id"])

    seed = run(Seed, empty)

    assert set(seed.result.counters["documents"].values()) == {None}
    assert ">unknown<" in report(seed)


@pytest.mark.large_corpus
def test_the_changes_come_first_unless_a_gate_failed(current):
    current.eagle.delete("Document", world.extracted(current)[0])
    passed = run(ReconcileReview, current)
    for record in list(current.eagle.rows("Document"))[:55]:
        current.eagle.delete("Document", record["_id"])
    failed = run(ReconcileReview, current)

    assert (sections(report(passed))[0], marked(report(passed))) == ("Deletes", [])
    assert f"All {len(passed.result.gates)} gates passed." in report(passed)
    assert sections(report(failed))[:2] == ["Gates", "Deletes"]
    assert marked(report(failed))[:3] == ["✗ FAILED", "documents", "Documents in Eagle"]
    assert "gates passed" not in report(failed)


def test_a_live_run_that_fell_short_marks_what_differs_and_the_index_keeps_its_counts(empty):
    empty.faults.on(cosmos_write("documents"), answer(400))

    seed = run(Seed, empty, live=True)

    assert marked(report(seed)) == ["✗ FAILED", "Documents created"]
    assert "Rows that were created" in report(seed)
    assert all(text in write_index(runs_root()).read_text() for text in (seed.result.headline, "Writes that failed"))


def test_a_run_that_died_doesnt_pass_its_plan_off_as_what_landed(empty):
    assert run_until_killed(Seed, empty, cosmos_write(), live=True)
    [(folder, _)] = runs_in(runs_root())

    write_report(folder)

    page = folder.report_file.read_text()
    assert "Rows that were created" not in page
    assert all(text in page for text in ("Rows that would be created", "What had landed when the run last saved"))


def test_a_refused_report_shows_the_environment_that_was_asked_for(empty):
    assert re.search(r">environment</td><td[^>]*>prod<", report(run(Seed, empty, environment="prod")))


def test_the_index_tells_a_run_that_is_going_from_one_that_died(empty):
    run(Seed, empty, only="boundaries")
    assert run_until_killed(Seed, empty, cosmos_write(), live=True)
    going = Seed({}, variables(empty))

    verdicts = re.findall(r'word">(?:. )?([^<.]+)', write_index(runs_root()).read_text())
    going.finish()

    assert verdicts == ["Still running", "Died", "Passed"]
    assert [result.live for _, result in runs_in(runs_root())] == [False, True, False]
