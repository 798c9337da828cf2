"""--accept: findings that a person has settled raise no alert, and hide no other."""

import csv
import io
from pathlib import Path

import pytest

from ops.jobs.verify import Verify
from tests import world
from tests.app.sources import UNPUBLISHED, Push
from tests.jobs.verify.helpers import found, obey, take_down_the_row_only
from tests.support import report, run, table


@pytest.fixture
def accepted(current, ids):
    """The findings.csv of a document whose text is lost, and whose name has a comma and a dash."""
    for chunk in world.chunks(current, ids[0]):
        current.cosmos.delete("chunks", chunk["id"], ids[0])
    name = 'Report, "final"; 2 – B'
    world.eagle(current).edit("Document", ids[0], Push.STAMPED, displayName=name)
    current.search.run_indexers()
    return run(Verify, current).run.folder.path / "findings.csv"


def saved_as(path, delimiter, encoding, above=""):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(csv.reader(path.read_text("utf-8-sig").splitlines()))
    Path("accepted.csv").write_bytes((above + text.getvalue() + delimiter * 3 + "\r\n").encode(encoding))
    return "accepted.csv"


@pytest.mark.parametrize(
    ("delimiter", "encoding", "above"),
    [(",", "utf-8-sig", ""), (";", "cp1252", "sep=;\r\n"), ("\t", "utf-16", "Accepted by the team\r\n\r\n")],
)
def test_an_accepted_finding_is_listed_apart_and_the_check_is_clean(current, ids, accepted, delimiter, encoding, above):
    job = run(Verify, current, check=True, accept=saved_as(accepted, delimiter, encoding, above))

    assert (job.result.drift, job.outcome.counters.accepted, job.result.open_findings) == (0, 1, {})
    assert [(row["Id"], row["Code"]) for row in table(job, "accepted")] == [(ids[0], "no_text")]
    assert "Accepted findings: 1." in report(job)


def test_another_finding_of_the_same_id_still_alerts(current, ids, accepted):
    world.eagle_edits(current, "Document", ids[0], read=UNPUBLISHED)

    job = run(Verify, current, accept=accepted)

    assert (found(job), job.result.alert_counts["exposed"]) == ([(ids[0], "gone_from_eagle")], 1)


def test_accepting_a_finding_while_it_exposes_nothing_doesnt_cover_a_leak(current, ids):
    take_down_the_row_only(current, ids[0])
    Path("accepted.csv").write_text(f"Severity,Id,Code\nstale,{ids[0]},index_wider\n")

    assert (ids[0], "index_wider") in found(run(Verify, current, accept="accepted.csv"))


def test_an_entry_that_no_longer_matches_is_reported(current, ids, accepted):
    current.eagle.delete("Document", ids[0])
    world.app_deletes(current, ids[0], "1")

    job = run(Verify, current, accept=accepted)

    assert job.result.status == "passed"
    assert table(job, "accepted_unmatched") == [{"Id": ids[0], "Code": "no_text"}]
    assert table(run(Verify, current, accept=accepted, project="2"), "accepted_unmatched") == []


def test_the_plan_leaves_an_accepted_row_whatever_becomes_of_the_file(current, ids):
    kept, other = (world.add_update(current)["id"] for _ in range(2))
    for id in (kept, other):
        current.eagle.delete("RecentActivity", id)
    Path("accepted.csv").write_text(f"Id,Code\n{kept},gone_from_eagle\n")
    dry = run(Verify, current, accept="accepted.csv")
    Path("accepted.csv").unlink()

    run(Verify, current, live=True, plan=dry.run.folder.path)

    assert [bool(world.public_sees(current, id)) for id in (kept, other)] == [True, False]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("abc\n", "needs the headings Id and Code"),
        ("Id,Code\nabc,\n", "line 2"),
        ('Id,Code\n"abc,x\n', "isn't valid CSV"),
    ],
)
def test_a_file_that_isnt_rows_of_findings_is_refused(current, content, cause):
    Path("accepted.csv").write_text(content)

    assert cause in run(Verify, current, accept="accepted.csv").result.message


def accept(id, code):
    Path("accept.csv").write_text(f"Id,Code\n{id},{code}\n")
    return {"accept": "accept.csv"}


@pytest.mark.parametrize(
    ("dataset", "add_parent", "add_child"),
    [
        ("ProjectNotification", world.add_notification, world.add_update),
        ("CommentPeriod", world.add_period, world.add_comment),
    ],
)
def test_an_accepted_parent_stays_public_with_its_children(current, dataset, add_parent, add_child):
    parent = add_parent(current)["id"]
    child = add_child(current, parent)["id"]
    world.eagle(current).edit(dataset, parent, read=UNPUBLISHED)

    job = obey(current, **accept(parent, "gone_from_eagle"))

    assert job.result.drift == 0
    assert world.public_sees(current, parent)
    assert world.public_sees(current, child)


def test_the_seed_that_mends_a_project_leaves_its_accepted_document_public(current):
    id = next(row["id"] for row in world.documents(current, "1") if row["isPublished"])
    world.eagle_edits(current, "Document", id, read=UNPUBLISHED)
    world.eagle_edits(current, "Project", world.project(current, "1")["eagleId"], CEAALink="https://example.org/new")

    assert run(Verify, current, **accept(id, "gone_from_eagle")).result.next_command.startswith("demi-ops seed --ids 1")
    assert obey(current, **accept(id, "gone_from_eagle")).result.drift == 0
    assert world.public_sees(current, id)


@pytest.mark.parametrize("rounded", ["5.8E+23", '"5,8E+23"'])
def test_an_id_that_a_spreadsheet_rounded_is_refused_by_its_line(current, rounded):
    result = run(Verify, current, **accept(rounded, "unconfirmed")).result

    assert result.status == "refused"
    assert "line 2: a spreadsheet has turned the id into the number" in result.message
