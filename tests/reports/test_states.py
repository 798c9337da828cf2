"""The first screen and the index say what a run asks of its reader."""

import json
import re

import pytest

from ops.cli.launch import job_named
from ops.jobs.backfill import Backfill
from ops.jobs.doctor import Doctor
from ops.jobs.explain import Explain
from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.restore import Restore
from ops.jobs.rollout import Rollout
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.reports.index import publish, write_index
from ops.runs.folder import runs_root
from tests import world
from tests.jobs.verify.helpers import GHOST, plant_index_row
from tests.support import report, run


def state(job):
    return re.search(r'class="state[^>]*>. ([^<]+)', report(job))[1]


def as_version_0_1_saved_it(job):
    path = job.run.folder.result_file
    saved = json.loads(path.read_text())
    path.write_text(json.dumps({key: saved[key] for key in saved.keys() - {"drift", "attention", "open_findings"}}))
    return job


def index_row(job):
    """The text of the run's row in the index."""
    rows = write_index(runs_root()).read_text().split("<tr>")
    (row,) = [row for row in rows if row.lstrip().startswith(f'<td><a href="{job.run.folder.path.name}/')]
    return " ".join(re.sub("<[^>]*>", " ", row).split())


def test_a_change_is_to_review_then_made_and_then_there_is_nothing_to_do(current):
    current.eagle.delete("Document", world.extracted(current)[0])
    review = run(ReconcileReview, current)
    assert state(review) == state(as_version_0_1_saved_it(review)) == "Changes to review"
    jobs = [review, run(Seed, current, live=True, plan=review.run.folder.path), run(ReconcileReview, current)]

    expected = ["Applied", "Changes made", "Nothing to do"]
    assert [state(job) for job in jobs] == expected
    assert [state(as_version_0_1_saved_it(job)) for job in jobs] == expected
    assert re.search(r"This run took</dt> <dd>\d+ s and [\d,]+ RU", report(jobs[1]))


@pytest.mark.parametrize(("job_type", "owed"), [(Rollout, "✗ owed"), (Backfill, "✗ OWED")])
def test_a_run_that_passed_with_steps_owed_needs_attention_and_marks_them(aged, job_type, owed):
    job = run(job_type, aged, max_ru_per_second=0)

    page = report(job)

    assert (job.result.status, state(job)) == ("passed", "Needs attention")
    assert len(re.findall(f'<tr class="marked"><td[^>]*>{owed}<', page)) == page.count(f">{owed}<") > 0
    assert state(as_version_0_1_saved_it(job)) == "Needs attention"


def test_a_forced_backfill_has_changes_although_nothing_had_drifted(current):
    jobs = [run(Backfill, current, force=True, live=live, max_ru_per_second=0) for live in (False, True)]

    assert [state(job) for job in jobs] == ["Changes to review", "Changes made"]


def test_the_backfills_cost_is_on_its_first_screen(aged):
    job = run(Backfill, aged, max_ru_per_second=0)

    assert f"about {job.outcome.forecast.request_charge:,} RU" in report(job).split("</header>")[0]


@pytest.mark.parametrize("job", ["seed", "reconcile_review", "list_ids", "backfill"])
def test_a_run_with_nothing_to_change_offers_nothing_to_apply(current, job):
    first_screen = report(run(job_named(job), current, max_ru_per_second=0)).split("</header>")[0]

    assert not re.search("--live|--plan|Digest|to review", first_screen)


def test_the_index_follows_a_plan_to_its_restore_and_marks_the_only_copy_of_deleted_text(current):
    current.eagle.delete("Document", world.extracted(current)[0])
    review = run(ReconcileReview, current)
    seed = run(Seed, current, live=True, plan=review.run.folder.path)
    dry = run(Restore, current, run=seed.run.folder.path, republish=True)
    marked = [job for job in (review, seed, dry) if "the only copy of deleted text" in index_row(job)]

    restore = run(Restore, current, live=True, plan=dry.run.folder.path)

    assert marked == [seed]
    assert f"Applied by {seed.run.folder.path.name}" in index_row(review)
    assert f"Reviewed in {review.run.folder.path.name}" in index_row(seed)
    assert f"Restored by {restore.run.folder.path.name}" in index_row(seed)
    assert "the only copy" not in index_row(seed)


def test_a_run_that_deleted_no_text_isnt_marked(current):
    current.eagle.delete("Document", next(row["id"] for row in world.documents(current) if not row["contentExtracted"]))

    seed = run(Seed, current, live=True, reconcile=True)

    assert ("Deleted 1 document" in index_row(seed), "the only copy" in index_row(seed)) == (True, False)


def test_the_first_screen_says_when_a_run_looked_at_only_some_rows(current):
    struck = world.extracted(current)[:4]

    first_screen = report(run(Seed, current, project="1", exclude=",".join(struck))).split("</header>")[0]

    assert "Nothing to do" in first_screen
    assert "<dt>Only the project</dt> <dd>1</dd>" in first_screen
    assert "<dt>Leaving out</dt> <dd>4 ids</dd>" in first_screen


def test_a_dry_runs_report_follows_its_plan_being_applied_and_links_to_those_runs(current):
    first, second = world.extracted(current)[:2]
    for id in (first, second):
        world.eagle_edits(current, "Document", id, description="Corrected")
    dry = run(Seed, current, project="1")
    publish(dry.run.folder)
    pages, lives = [], []

    for selectors in ({"exclude": first}, {}):
        lives.append(run(Seed, current, live=True, plan=dry.run.folder.path, **selectors).run.folder)
        publish(lives[-1])
        pages.append(dry.run.folder.report_file.read_text().split("</header>")[0])

    assert ("◆ Partly applied" in pages[0], "Next:" in pages[0]) == (True, True)
    assert ("● Applied" in pages[1], "Next:" in pages[1], "● Applied" in index_row(dry)) == (True, False, True)
    assert f'Applied by <a href="../{lives[1].path.name}/report.html"' in pages[1]
    assert f'Reviewed in <a href="../{dry.run.folder.path.name}/report.html"' in lives[1].report_file.read_text()
    assert 'href="../index.html"' in pages[1]


def test_a_restore_of_some_rows_is_partial_and_the_mark_goes_with_the_last_deleted_text(current):
    edited, *deleted = world.extracted(current)[:3]
    world.eagle_edits(current, "Document", edited, description="Corrected")
    for id in deleted:
        current.eagle.delete("Document", id)
    seed = run(Seed, current, live=True, reconcile=True, project="1")
    rows = []

    for id in deleted:
        run(Restore, current, run=seed.run.folder.path, live=True, republish=True, ids=id)
        rows.append(index_row(seed))

    assert [(row.count("Partly restored by"), "the only copy" in row) for row in rows] == [(1, True), (2, False)]
    assert "Restored by" not in rows[1]


@pytest.mark.parametrize(("job_type", "scope"), [(Verify, "ids"), (Explain, "id")])
def test_an_exposed_row_is_counted_in_a_red_verdict_and_the_terminal_never_says_passed(
    current, capsys, job_type, scope
):
    plant_index_row(current)

    job = run(job_type, current, **{scope: GHOST})

    output = capsys.readouterr().out
    assert ("EXPOSED. Not mended: 1 exposed." in output, "PASSED" in output) == (True, False)
    assert (job.result.status, job.run.folder.load().open_findings) == ("passed", {"exposed": 1})
    assert (state(job), 'class="verdict bad"' in report(job)) == ("1 exposed", True)


def test_the_terminals_verdict_counts_findings_that_arent_exposed_too(current, capsys):
    world.eagle_edits(current, "Document", id := world.extracted(current)[0], description="Corrected")

    run(Verify, current, ids=id)

    assert "NEEDS ATTENTION. Not mended: 1 stale." in capsys.readouterr().out


def test_a_failed_check_of_the_doctor_is_red_and_named_in_the_verdict(current):
    current.eagle.config |= {"ENVIRONMENT": "dev"}

    first_screen, rest = report(run(Doctor, current, {"BOUNDARIES_DIR": "nowhere"})).split("</header>")

    assert "got no answer: 1. See Boundaries." in first_screen
    assert re.search('<tr class="marked"><td[^>]*>Boundaries<', rest)
