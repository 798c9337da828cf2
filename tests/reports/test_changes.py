"""A change reads as a change."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ops.jobs.corpus_stats import CorpusStats
from ops.jobs.patch import Patch
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.model.changes import Change
from ops.model.naming import name_of, what_differs
from ops.model.word_diff import word_difference
from ops.reports.lists import Group
from tests import world
from tests.support import report, run, table

LONG = "The proponent will monitor the slope for five years and report each spring. " * 4


def item(id, name):
    return {"_id": id, "_schemaName": "List", "name": name, "read": ["public"]}


def described(before, after, container="projects"):
    row = {"id": "1", "read": world.PUBLIC}
    change = Change(container, row | before, row | after)
    return what_differs(change, change.fields, {"1": "Alder Mine"})


@pytest.mark.parametrize(
    ("before", "after", "kind", "line"),
    [
        ({"s3Key": "a.pdf"}, {"s3Key": ""}, "s3Key emptied", 's3Key: "a.pdf" → ""'),
        ({}, {"isActive": False}, "isActive filled", "isActive: (absent) → false"),
        ({"n": 1}, {"n": True}, "n changed", "n: 1 → true"),
        ({}, {"sources": {}}, "sources filled", "sources: (absent) → {}"),
        ({"a": {"b": {"c": 1, "d": 2}}}, {"a": {"b": {"c": 1, "d": 3}}}, "a.b.d changed", "a.b.d: 2 → 3"),
        ({"a": [{"b": 1}, {"b": 2}]}, {"a": [{"b": 1}, {"b": 3}]}, "a[].b changed", "a[1].b: 2 → 3"),
        ({"a": None}, {"a": {"b": 1, "c": 2}}, "a filled", "a.b: (absent) → 1\na.c: (absent) → 2"),
        ({"projectId": "9"}, {"projectId": "1"}, "projectId changed", 'projectId: "9" → Alder Mine (1)'),
        ({"p": item("a", "Early")}, {"p": item("b", "Late")}, "p changed", "p: Early → Late"),
        ({"p": item("a", "Early")}, {"p": item("a", "Soon")}, "p.name changed", 'p.name: "Early" → "Soon"'),
        ({"type": "Plan"}, {"type": "Plan", "typeId": "a"}, "typeId filled", "typeId: (absent) → Plan"),
        ({"type": "Plan", "typeId": "a"}, {"type": "Plan", "typeId": "b"}, "typeId changed", 'typeId: "a" → "b"'),
    ],
)
def test_a_value_is_shown_before_and_after(before, after, kind, line):
    assert described(before, after) == (kind, line)


@pytest.mark.parametrize(
    "after",
    [
        {"projectLeadEmail": "SECRET"},
        {"documentAuthor": "SECRET"},
        {"sources": {"eagle": {"CELead": "SECRET", "primaryContact": {"name": "SECRET"}}}},
        {"works": [{"work_lead": {"name": "SECRET"}}, {"_updatedBy": "SECRET"}]},
        {"mixed": [1, {"responsibleEPD": "SECRET"}]},
        {"was_text": {"projectLeadPhone": "SECRET"}},
        {"description": "Write to SECRET@example.com, or ring (250) 555-0142 or 1-250-555-0142."},
        {"description": "Ring 2505550142."},
        {"displayNameSort": "from 000000000250-000000000555-000000000142"},
        {"long": f"{LONG} SECRET@example.com"},
    ],
)
def test_a_contact_detail_is_hidden_wherever_it_is(after):
    before = {"was_text": "a", "long": LONG}

    for shown in ("".join(described(before, before | after)), "".join(described(before | after, before))):
        assert next(iter(after)) in shown
        assert "SECRET" not in shown
        assert "0142" not in shown


def test_a_comment_shows_only_who_may_see_it():
    _, lines = described({"comment": "Mine"}, {"comment": "Yours", "read": world.STAFF}, "comments")

    assert lines == 'read: ["staff", "idir", "public"] → ["staff"]\ncomment (values withheld)'


def test_long_text_is_shown_as_the_words_that_differ():
    _, line = described({"description": f"{LONG}The end."}, {"description": LONG.replace("five", "ten", 1) + "End."})

    assert "slope for ⟦-five⟧⟦+ten⟧ years" in line
    assert "spring. ⟦-The end⟧⟦+End⟧." in line
    assert len(line) < len(LONG)


@given(*[st.text("ab ", max_size=20)] * 2)
def test_both_texts_can_be_read_from_a_difference_of_words(old, new):
    plain, *marked = word_difference(old, new).split("⟦")
    pieces = [(piece[0], *piece[1:].split("⟧")) for piece in marked]

    for text, sign in ((old, "-"), (new, "+")):
        assert plain + "".join((words if mark == sign else "") + rest for mark, words, rest in pieces) == text


def test_a_huge_value_says_how_much_of_it_is_left_out():
    assert described({}, {"a": "x" * 2998})[1].endswith("… (1,000 more characters)")
    assert word_difference("a b " * 40, "a c " * 40).endswith("(and 10 more differences)")


def test_a_long_change_doesnt_hide_a_change_of_read(current):
    id = world.extracted(current)[0]
    world.app_writes(current, "documents", id, read=world.STAFF, description="old " * 200, displayName="Old " * 99)

    page = report(run(Seed, current))

    assert "<b>read</b>: <del>[&#34;staff&#34;]</del>" in page
    assert all(f"<b>{field}</b>" in page for field in ("description", "displayName"))


def test_a_list_names_each_project_unless_it_is_sealed(current):
    world.app_writes(current, "projects", "2", name="Under investigation", read=["compliance"])
    for project_id in ("1", "2"):
        world.app_writes(current, "documents", world.extracted(current, project_id)[0], description="Edited")

    seed = run(Seed, current)

    assert f"{world.project(current, '1')['name']} <small>(1)</small>" in report(seed)
    assert "Under investigation" not in report(seed) + seed.run.folder.result_file.read_text()


def test_changes_come_before_the_source_facts_and_those_that_didnt_move_are_folded_away(current):
    run(Seed, current)
    world.eagle_edits(current, "Document", world.extracted(current)[0], internalURL="")

    page = report(run(Seed, current))

    changes, facts = page.split("<h2>Source facts</h2>")
    moved, folded = facts.split("<details>", 1)
    assert "<h2>Changes</h2>" in changes
    assert ("No file key" in moved, "Track projects" in moved, "Track projects" in folded) == (True, False, True)


def test_a_rule_that_broke_on_every_row_doesnt_read_as_nothing_to_change(current, tmp_path):
    (tmp_path / "rule.py").write_text("container = 'projects'\ndef change(row):\n    return row['missing']\n")

    patch = run(Patch, current, rule=tmp_path / "rule.py")

    assert len(table(patch, "rule_runs")) == len(current.cosmos.rows("projects"))
    assert patch.result.headline.endswith("It didn't pass, so what needs changing is unknown.")
    assert "Nothing would change" not in report(patch)


def test_a_character_that_cannot_be_seen_is_spelt_out():
    _, line = described({"name": "Tête a"}, {"name": "Tête\u00a0a\u200b\u202e"})

    assert line == r'name: "Tête a" → "Tête\u00a0a\u200b\u202e"'


def test_a_new_line_in_the_name_of_a_field_makes_no_line_of_its_own():
    _, lines = described({"a": {}}, {"a": {"b\nread": 1}})

    assert lines == r"a.b\nread: (absent) → 1"


def test_a_contact_detail_in_a_title_is_in_no_report_or_list(current):
    title = "From SECRET@example.com, 250-555-0142 or 2505550142"
    id = world.extracted(current)[0]
    world.app_writes(current, "documents", id, displayName=title)
    world.app_writes(current, "projects", "1", name=title)
    current.eagle.delete("Document", id)

    for job in (run(Verify, current), run(CorpusStats, current)):
        shown = report(job) + "".join(path.read_text() for path in job.run.folder.path.glob("*.csv"))
        assert "From (hidden), (hidden) or (hidden)" in shown
        assert not re.search("SECRET|555-?0142", shown)


@pytest.mark.parametrize("name", ["2505550142.pdf", "a/2505550142", "Permit 1700000000", "2019-04-01 Order 123 2020"])
def test_other_numbers_in_a_title_are_shown(name):
    assert name_of({"name": name}) == name


def test_a_group_names_only_its_first_few_kinds_of_change():
    assert Group([f"{field} filled" for field in "abcdefghij"]).title.endswith("g filled, h filled and 2 more")


def test_a_deferred_change_does_not_name_a_row_that_took_the_sealed_level_after_the_review(current):
    id = world.extracted(current)[0]
    world.eagle_edits(current, "Document", id, displayName="SECRET")
    dry = run(Seed, current)
    world.app_writes(current, "documents", id, read=["compliance"])

    live = run(Seed, current, live=True, plan=dry.run.folder.path)

    assert [row["Id"] for row in table(live, "deferred")] == [id]
    assert "SECRET" not in report(live)
