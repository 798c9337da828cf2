"""Any table that a job lists is in the report, up to the report's size."""

import base64
import gzip
import json
import os
import re
import tracemalloc
from random import Random

import pytest

from ops.engine import EngineOutcome
from ops.reports import embedding, html
from ops.reports.blocks import listing
from ops.runs.run import Run

COLUMNS = ("Kind", "Id", "Name", "Kind of change")


@pytest.fixture
def listed(monkeypatch):
    """`listed(**tables)` is the folder of a run that lists those rows."""

    def folder(**tables):
        run = Run("list_ids", {}, os.environ, EngineOutcome())
        for name, rows in tables.items():
            for row in rows:
                run.table(name, name, COLUMNS[: len(row)]).add(*row)
        run.close()
        sections = {"Lists": lambda run: [listing(run.result, name) for name in tables]}
        monkeypatch.setattr(html.report_module("list_ids"), "SECTIONS", sections)
        return run.folder

    return folder


def page_of(folder):
    html.write_report(folder)
    return folder.report_file.read_text()


def embedded(page):
    kind, text = re.search(r'<script id="lists" type="application/(\w+)">(.*?)</script>', page).groups()
    lists = json.loads(gzip.decompress(base64.b64decode(text)) if kind == "gzip" else text)
    return {each["name"]: each["rows"] for each in lists}


def documents(count, change):
    random = Random(change)
    return [["document", f"{random.getrandbits(96):024x}", f"Letter {n}", change] for n in range(count)]


def test_a_cell_comes_back_from_its_file_as_it_was_added(listed):
    rows = [
        ["=1+1", 0, True],
        ["'=1+1", None, False],
        ["'a", -1200, None],
        ["007", 1.5, True],
        ["x" * 200_000, 7, True],
    ]

    assert embedded(page_of(listed(any=rows)))["any"] == rows


def test_past_its_size_a_report_keeps_deletes_visibility_and_rare_changes_and_says_what_it_left(listed, monkeypatch):
    monkeypatch.setattr(html, "MAX_REPORT_BYTES", 300_000)
    rare = documents(5, "s3Key emptied")
    vital = {name: documents(200, name) for name in ("planned_deleted", "planned_made_public")}
    vital["planned_narrowed"] = documents(4000, "read narrowed")
    folder = listed(planned_updated=documents(6000, "name changed") + rare, **vital)

    page = page_of(folder)

    lists = embedded(page)
    kept = lists.pop("planned_updated")
    assert folder.report_file.stat().st_size <= 300_000
    assert (lists, kept[-5:]) == (vital, rare)
    assert 100 < len(kept) < 4000
    first_screen = page.split("</header>")[0]
    assert f"it has {len(kept):,} of the 6,005" in first_screen
    assert "The rest are in planned_updated.csv" in first_screen


def test_a_long_list_is_never_held_in_memory(listed, monkeypatch):
    monkeypatch.setattr(embedding, "MAX_ROWS", 100)
    folder = listed(planned_updated=(["chunk", f"c{n}", "x" * 1000, "a changed"] for n in range(10_000)))
    result = folder.load()

    tracemalloc.start()
    data = embedding.embed(html.show_section("Lists", result, folder).lists, room=1_000_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert [kept for _, kept in data.cut] == [100]
    assert peak < (folder.path / "planned_updated.csv").stat().st_size / 3


def test_a_folder_without_its_csv_files_shows_the_samples_and_says_so(listed):
    folder = listed(planned_deleted=documents(30, "gone"))
    (folder.path / "planned_deleted.csv").unlink()

    assert "it has 20 of the 30" in page_of(folder)


def test_rows_that_a_killed_run_wrote_after_it_last_saved_are_left_out(listed):
    folder = listed(any=(rows := documents(3, "a changed")))
    with (folder.path / "any.csv").open("a") as file:
        file.write('document,late,Letter,a changed\r\ndocument,"cut sh')

    assert embedded(page_of(folder))["any"] == rows
