"""A reviewer has a lone copy of report.html, and a browser."""

import csv
import re

import pytest
from playwright.sync_api import expect

from ops.jobs.corpus_stats import CorpusStats
from ops.jobs.patch import Patch
from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.rollout import Rollout
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.reports import embedding
from ops.runs.id_file import read_id_file
from tests import world
from tests.jobs.verify.helpers import GHOST, plant_index_row
from tests.support import report, run, table

DESKTOP = 1100
PHONE = 390
SCROLLS_SIDEWAYS = "document.documentElement.scrollWidth > innerWidth"
NAMES = [
    "</script><script>document.title = 'run'</script>",
    "<img src=x onerror=\"document.title = 'run'\"><!--",
    '=HYPERLINK("http://127.0.0.1")',
    "'=1+1",
    'It\'s "quoted", with\na new line',
    "Sḵwx̱wú7mesh → ᑕᗸᒡ",
]


@pytest.fixture
def read(browser, tmp_path):
    """`read(job)` is a page with the job's report, away from its folder. No script may fail, or ask for anything."""
    pages, problems = [], []

    def open_alone(job, width=DESKTOP, **options):
        copy = tmp_path / f"copy-{len(pages)}.html"
        copy.write_text(report(job))
        pages.append(page := browser.new_page(viewport={"width": width, "height": 844}, **options))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith("http") and problems.append(request.url))
        page.goto(copy.as_uri())
        return page

    yield open_alone
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def patching(empty, tmp_path):
    """`patching(names)` is the dry run of a rule that revises a document of each name."""

    def plan(names):
        for id, name in {"1": "Alder Mine", "2": "Tête-Grise Pipeline"}.items():
            empty.cosmos.put("projects", {"id": id, "name": name, "read": world.PUBLIC, "isPublished": True})
        shared = {"read": world.PUBLIC, "isPublished": True, "s3Key": "a.pdf"}
        rows = [
            {"id": f"d{n:04}", "projectId": "2" if n % 100 == 0 else "1", "displayName": name} | shared
            for n, name in enumerate(names, start=1)
        ]
        empty.cosmos.put_many("documents", rows)
        rule = tmp_path / "rule.py"
        rule.write_text(
            "container = 'documents'\n"
            "def change(row):\n"
            "    name = row['displayName'].removesuffix(', revised') + ', revised'\n"
            "    return {'displayName': name, 's3Key': None if row['id'] == 'd0150' else row['s3Key']}\n"
        )
        job = run(Patch, empty, rule=rule, max_ru_per_second=0)
        assert job.result.status == "passed"
        return job

    return plan


def rows_of(page, name):
    return page.locator(f"#list-{name} tbody tr").locator("visible=true")


def saved_from(page, name):
    with page.expect_download() as download:
        page.locator(f"#list-{name}").get_by_role("button", name="Save as CSV").click()
    assert download.value.suggested_filename == f"{name}.csv"
    return download.value.path()


def test_row_2500_of_3000_is_found_with_both_its_values_at_either_width(patching, read):
    job = patching([f"Letter number {n}" for n in range(1, 3001)])
    id, name = "d2500", "Letter number 2500"
    assert table(job, "planned_updated")[2499]["Id"] == id

    for width, words in ((DESKTOP, id), (PHONE, name.upper())):
        page = read(job, width)
        page.get_by_role("searchbox").fill(words)

        row = rows_of(page, "planned_updated")
        expect(row).to_have_count(1)
        for tag, value in (("del", f'"{name}"'), ("ins", f'"{name}, revised"')):
            expect(row.locator(tag).first).to_have_text(value)
            row.scroll_into_view_if_needed()
            expect(row.locator(tag).first).to_be_in_viewport(ratio=1)
        assert not page.evaluate(SCROLLS_SIDEWAYS)


def test_a_list_is_searched_by_project_filtered_and_sorted_with_its_rare_changes_first(patching, read, monkeypatch):
    monkeypatch.setattr(embedding, "MAX_PLAIN_BYTES", 1000)
    page = read(patching([f"Letter {n}" for n in range(1, 301)]))
    rows = rows_of(page, "planned_updated")
    expect(page.locator("#lists")).to_have_attribute("type", "application/gzip")
    expect(page.locator(".groups li")).to_have_text(
        [
            "s3Key emptied: 1 document in 1 project",
            "displayName changed, displayNameSort filled: 300 documents in 2 projects",
        ]
    )
    expect(rows.first).to_contain_text('s3Key: "a.pdf" → null')

    page.get_by_role("searchbox").fill("tete-grise")
    expect(rows).to_have_count(3)
    page.get_by_role("searchbox").fill("")
    expect(rows).to_have_count(20)
    page.get_by_label("Kind of change", exact=True).select_option("s3Key emptied")
    expect(rows).to_have_count(1)
    page.get_by_role("link", name="300 documents in 2 projects").click()
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(120)
    for first in ("d0001", "d0300"):
        page.get_by_role("button", name="Name").press("Enter")
        expect(rows.first).to_contain_text(first)


def test_upstream_text_stays_text_in_the_page_its_data_and_a_saved_file(patching, read):
    job = patching(NAMES)
    page = read(job)

    path = saved_from(page, "planned_updated")

    revised = [f"{name}, revised" for name in NAMES]
    assert page.locator('.all-rows td[data-label="Name"]').all_text_contents() == revised
    assert page.title().startswith("Passed")
    assert "<" not in page.locator("#lists").text_content()
    with path.open(encoding="utf-8-sig", newline="") as file:
        saved = list(csv.DictReader(file))
    assert saved == [row | {"Project name": "Alder Mine"} for row in table(job, "planned_updated")]
    assert [row["Name"] for row in saved[2:4]] == [f"'{name}" for name in revised[2:4]]
    assert read_id_file(path) == {row["Id"] for row in saved}


def test_a_search_finds_a_name_however_it_is_quoted_and_any_cell_by_its_own_text(patching, read):
    page = read(patching(["Miner's letter", "The “Miner’s” reply – final", 'A "quoted" plan']))
    rows = rows_of(page, "planned_updated")
    expect(rows).to_have_count(3)
    cells = dict.fromkeys(rows.last.locator("td").all_inner_texts()[1:], 1) | {"Alder Mine (1)": 3}
    gate = (
        page.locator("section").filter(has=page.get_by_role("heading", name="Gates")).locator("td").nth(1).inner_text()
    )

    for words, found in ({"Miner’s": 2, '"miner\'s letter"': 1, "reply - final": 1} | cells).items():
        page.get_by_role("searchbox").fill("")
        expect(page.get_by_role("status")).to_be_empty()
        page.get_by_role("searchbox").fill(words)
        expect(page.get_by_role("status")).to_have_text(f"Rows found: {found}.")
    page.get_by_role("searchbox").fill(gate)
    expect(page.locator("tbody tr:visible")).to_contain_text([gate])


def test_the_script_draws_a_row_as_the_page_prints_it(current, read):
    first, second, third = world.extracted(current)[:3]
    text = "The proponent will <b>monitor</b> the slope for five years. " * 5
    world.app_writes(current, "documents", first, description=text)
    world.eagle_edits(current, "Document", first, description=text.replace("five", "ten", 1))
    world.eagle_edits(current, "Document", second, displayName=NAMES[5], type=world.another_type(current, second))
    current.eagle.delete("Document", third)
    page = read(run(ReconcileReview, current))

    expect(page.locator(".all-rows ins.words")).to_have_text("ten")
    for part in ("td", "del", "ins"):
        drawn, printed = (page.locator(f".{rows} {part}").all_text_contents() for rows in ("all-rows", "first-rows"))
        assert drawn == printed


@pytest.mark.large_corpus
def test_every_delete_and_publication_shows_without_scripts_and_in_print(current, read):
    ids = [row["id"] for row in world.documents(current) if row["isPublished"]]
    for id in ids[:30]:
        current.eagle.delete("Document", id)
    for id in ids[30:55]:
        world.app_writes(current, "documents", id, read=world.STAFF)
    review = run(ReconcileReview, current)
    printed = read(review)
    expect(printed.get_by_role("searchbox")).to_be_visible()
    printed.emulate_media(media="print")

    for page in (printed, read(review, java_script_enabled=False)):
        assert page.locator("#verdict").is_visible()
        assert not page.get_by_role("searchbox").is_visible()
        assert page.locator("a[data-where][href]").count() == 0 or page is printed
        shown = [rows_of(page, name).count() for name in ("losses", "planned_made_public", "planned_updated")]
        assert shown == [30, 25, 20]


def test_the_first_screen_of_a_phone_has_what_an_approval_needs_and_a_keyboard_copies_the_command(aged, read):
    seed = run(Seed, aged, note="DEMI-12")
    page = read(seed, PHONE, permissions=["clipboard-read", "clipboard-write"])

    for words in ("Changes to review", "DEMI-12", "A live run would take", seed.result.details["digest"], "Copy"):
        expect(page.locator("header").get_by_text(words).first).to_be_in_viewport()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    expect(page.get_by_role("button", name="Copied")).to_be_focused()
    assert page.evaluate("navigator.clipboard.readText()") == seed.result.next_command


def test_the_four_states_each_have_a_colour_of_their_own(current, aged, read):
    jobs = {
        "Nothing to do": run(Seed, current),
        "Changes to review": run(Seed, aged),
        "Needs attention": run(Rollout, aged),
        "Failed": run(Seed, aged, {"COSMOS_KEY": "d3Jvbmc="}),
    }

    colours = set()
    for state, job in jobs.items():
        page = read(job, PHONE)
        expect(page.locator(".state")).to_contain_text(state)
        assert not page.evaluate(SCROLLS_SIDEWAYS)
        colours.add(page.locator("#verdict").evaluate("box => getComputedStyle(box).backgroundColor"))
    assert len(colours) == len(jobs)


def test_each_count_of_documents_or_projects_in_the_corpus_report_opens_to_that_many_rows(aged, read):
    earlier = run(CorpusStats, aged)
    run(Seed, aged, live=True, max_ru_per_second=0)
    page = read(run(CorpusStats, aged, since=earlier.run.folder.path), PHONE)
    expect(page.get_by_role("searchbox")).to_be_visible()

    opened = page.locator('td:not([data-label="Chunks"]) a[data-where]').evaluate_all(
        """links => links.map(link => {
            link.click();
            return [link.textContent, document.querySelector(`${link.hash} .controls span`).textContent];
        })"""
    )

    counts = [(count, re.search(r"of (\d+)", status)[1]) for count, status in opened if count.isdigit()]
    assert len(counts) > 50
    assert [pair for pair in counts if pair[0] != pair[1]] == []
    assert not page.evaluate(SCROLLS_SIDEWAYS)


def test_an_analyst_saves_the_documents_that_have_no_text(current, read):
    page = read(run(CorpusStats, current))
    expect(page.get_by_role("searchbox")).to_be_visible()

    page.get_by_role("row", name=re.compile("^Not extracted")).get_by_role("link").click()

    without_text = [row for row in world.documents(current) if not row["contentExtracted"]]
    expected = {row["id"] for row in without_text if not row["contentExtractionError"]}
    assert read_id_file(saved_from(page, "documents")) == expected != set()


def test_no_exposed_finding_or_delete_from_search_is_left_out_of_a_verify_or_its_print(current, read, monkeypatch):
    monkeypatch.setattr(embedding, "MAX_ROWS", 20)
    for number in range(25):
        plant_index_row(current, f"{number:024}")
    for row in [row for row in world.documents(current) if row["isPublished"]][:30]:
        current.search.delete("documents", row["id"])
    job = run(Verify, current)
    page = read(job)
    findings = rows_of(page, "findings")

    expect(page.locator("header")).to_contain_text("it has 45 of the 55 under “Each finding”")
    page.get_by_label("Severity", exact=True).select_option("exposed")
    expect(page.locator("#list-findings")).to_contain_text("Showing 20 of 25.")
    page.get_by_label("Problem", exact=True).select_option("It has no index row")
    expect(findings).to_have_count(0)
    page.get_by_role("link", name="25", exact=True).click()
    expect(page.locator("#list-findings")).to_contain_text("Showing 20 of 25.")
    page.emulate_media(media="print")
    expect(findings.filter(has_text="exposed")).to_have_count(25)
    expect(rows_of(page, "planned_repairs").filter(has_text="Delete")).to_have_count(25)


def test_a_live_verify_marks_only_what_is_still_exposed(current, read):
    plant_index_row(current)
    current.eagle.delete("Document", next(row["id"] for row in world.documents(current) if row["isPublished"]))

    page = read(run(Verify, current, live=True, plan=run(Verify, current).run.folder.path))

    expect(page.get_by_role("searchbox")).to_be_visible()
    expect(page.locator("tr.marked:visible")).to_contain_text(["Eagle doesn't serve it"] * 2)  # its count, and its row
    expect(page.locator("tr.marked:visible")).to_have_count(2)
    expect(page.get_by_role("row", name="✓ This run")).to_contain_text("It has a public index row")


def test_a_live_verify_that_mends_only_search_says_that_it_made_changes(current, read):
    plant_index_row(current)

    page = read(run(Verify, current, live=True, ids=GHOST))

    expect(page.locator(".state")).to_contain_text("Changes made")


def test_a_run_with_nothing_to_apply_shows_no_digest(current, read):
    page = read(run(Verify, current, {"SEARCH_ENDPOINT": None}))

    expect(page.locator(".state")).to_contain_text("Needs attention")
    expect(page.locator("header")).not_to_contain_text("Digest")
