"""Bad input names its cause, fails the run, leaves a report, and writes nothing."""

import json
from pathlib import Path

import pytest

from ops.clients import decoding
from ops.jobs.seed import Seed
from ops.sandbox.faults import answer, eagle_page
from tests import world
from tests.support import report, run, writes


def assert_stops_with(cause, sandbox, env=None, **parameters):
    seed = run(Seed, sandbox, env, live=True, **parameters)
    assert seed.result.status in ("failed", "refused")
    assert cause in seed.result.message
    assert writes(sandbox) == []
    assert "Nothing was written" in report(seed)


def page(records, total=120):
    return [{"searchResults": records, "meta": [{"searchResultsTotal": total}] if total else []}]


BAD_PAGES = {
    "short": (lambda records: page(records[100:110]), "page 1 is short: 10 records of 20"),
    "repeated": (lambda records: page(records[:20]), "page 1 repeats 20 records"),
    "empty": (lambda records: page([], None), "page 1 is empty"),
    "no total": (lambda records: page(records[100:], None), "no usable searchResultsTotal"),
    "envelope": (lambda records: {"results": records[100:]}, "unexpected envelope"),
    "html": (lambda records: b"<html>Down for maintenance</html>", "is an HTML page"),
    "cut short": (lambda records: json.dumps(page(records[100:])).encode()[:-9], "cut short"),
    "no id": (lambda records: page([{}] * 20), "a record without an _id"),
    "too deep": (lambda records: b"[" * 100_000 + b"]" * 100_000, "nested deeper than the limit of 64"),
    "absurd total": (lambda records: page(records[100:], 10**9), "over the limit of 5,000,000"),
}


@pytest.mark.large_corpus
@pytest.mark.parametrize("kind", BAD_PAGES)
def test_a_bad_last_page(empty, kind):
    body, cause = BAD_PAGES[kind]
    empty.faults.on(eagle_page("Document", 1), answer(200, body(list(empty.eagle.rows("Document")))), times=None)

    assert_stops_with(cause, empty)


@pytest.mark.parametrize("dataset", ["Project", "ProjectNotification", "List", "Document"])
def test_an_upstream_that_is_consistently_empty(current, dataset):
    for record in list(current.eagle.rows(dataset)):
        current.eagle.delete(dataset, record["_id"])

    assert_stops_with(f"Eagle's {dataset} dataset is empty", current, reconcile=True, max_surplus=1000)


@pytest.mark.large_corpus
@pytest.mark.parametrize(("status", "cause"), [(404, "HTTP 404"), (500, "Gave up after 3 attempts"), (302, "HTTP 302")])
def test_an_error_page(empty, status, cause):
    empty.faults.on(eagle_page("Document", 1), answer(status, b"<html></html>"), times=None)

    assert_stops_with(cause, empty)


@pytest.mark.large_corpus
def test_a_reply_past_the_size_limit(empty, monkeypatch):
    monkeypatch.setattr("ops.clients.web.MAX_BYTES", 100_000)

    assert_stops_with("The reply for Eagle's Document page 0 is larger than the limit", empty)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"[]", "is empty"),
        (b'[{"track_project_id": 1, "na', "cut short"),
        (b'{"projects": []}', "must be a JSON array of records, but is an object"),
        (b"[1]", "record 1 is a number"),
        (b'[{"id": 1, "name": "A"}]', "no usable track_project_id"),
        (b'[{"track_project_id": 1}]', "no record has an epic_guid"),
        (b'[{"track_project_id": NaN}]', "NaN is not a JSON value"),
        (b'[{"name": "T\xeate"}]', "Save it as UTF-8"),
        (b"[" * 70 + b"]" * 70, "nested deeper"),
    ],
)
def test_a_bad_track_file(empty, content, cause):
    world.track_file(empty).write_bytes(content)

    assert_stops_with(cause, empty)


def test_a_file_past_the_size_limit(empty):
    with world.track_file(empty).open("wb") as file:
        file.truncate(decoding.MAX_BYTES + 1)

    assert_stops_with("larger than the limit of 32 MB", empty)


def test_a_missing_file_or_variable(empty):
    assert_stops_with("TRACK_PROJECTS_FILE", empty, {"TRACK_PROJECTS_FILE": None})
    assert_stops_with("BOUNDARIES_DIR isn't set", empty, {"BOUNDARIES_DIR": ""})
    assert_stops_with("regional_districts.geojson: No such file", empty, {"BOUNDARIES_DIR": "nowhere"})


def test_boundary_files_that_were_mixed_up(empty):
    folder = Path(empty.variables["BOUNDARIES_DIR"])
    (folder / "municipalities.geojson").write_bytes((folder / "regional_districts.geojson").read_bytes())

    assert_stops_with("has the type 'Regional District', not 'Municipality'", empty)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it_gives_the_same_rows(current, encoding):
    for path in (world.track_file(current), *Path(current.variables["BOUNDARIES_DIR"]).iterdir()):
        text = json.dumps(json.loads(path.read_bytes()), indent=2, ensure_ascii=False)
        path.write_text(text, encoding=encoding, newline="\r\n")

    assert run(Seed, current).result.headline == "Nothing would change."


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"limit_document": 5}, "Did you mean limit_documents?"),
        ({"limit_documents": "abc"}, "must be a whole number"),
        ({"limit_documents": 0}, "greater than or equal to 1"),
        ({"only": ""}, "only is empty"),
        ({"only": " , "}, "names nothing"),
        ({"only": "project"}, "Did you mean projects?"),
        ({"only": "projects", "limit_documents": 5}, "needs the documents stage"),
        ({"pages_in_flight": 9}, "less than or equal to 8"),
        ({"reconcile": True, "only": "documents"}, "needs both"),
        ({"reconcile": True, "limit_documents": 5}, "can't go with limit_documents"),
        ({"reconcile": True, "max_surplus": -1}, "greater than or equal to 1"),
        ({"include_unpublished": True}, "include_unpublished has no effect without reconcile"),
        ({"digest": "abc"}, "digest has no effect without plan"),
    ],
)
def test_contradictory_or_misspelt_parameters_are_refused_before_any_request(empty, parameters, cause):
    assert_stops_with(cause, empty, **parameters)

    assert empty.requests == []


def test_eagle_ids_in_upper_case_join_as_they_do_in_lower(current):
    records = json.loads(world.track_file(current).read_bytes())
    world.track_file(current).write_text(json.dumps([r | {"epic_guid": r["epic_guid"].upper()} for r in records]))

    assert run(Seed, current).result.headline == "Nothing would change."


def test_a_boundary_with_a_coordinate_that_isnt_a_number(empty):
    path = Path(empty.variables["BOUNDARIES_DIR"]) / "municipalities.geojson"
    records = json.loads(path.read_bytes())
    records[0]["simplifiedGeometry"]["coordinates"][0][0][0] = "n/a"
    path.write_text(json.dumps(records))

    assert_stops_with("a coordinate that isn't a number", empty)
