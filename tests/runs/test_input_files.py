"""Sources that are damaged in ways that a seed must name, and never store."""

import json
from pathlib import Path

import pytest

from ops.jobs.seed import Seed
from ops.sandbox.faults import answer, eagle_page
from tests.support import failed_gates, report, run, table, writes


def rewrite_municipalities(sandbox, change):
    path = Path(sandbox.variables["BOUNDARIES_DIR"]) / "municipalities.geojson"
    path.write_text(json.dumps(change(json.loads(path.read_bytes()))))


def test_an_outline_with_swapped_axes_fails_a_gate_and_overwrites_nothing(current):
    def swap(records):
        outline = records[0]["simplifiedGeometry"]
        outline["coordinates"] = [[point[::-1] for point in ring] for ring in outline["coordinates"]]
        return records

    rewrite_municipalities(current, swap)

    seed = run(Seed, current, live=True)

    assert (failed_gates(seed), writes(current)) == (["sources_whole"], [])
    assert "outside British Columbia" in seed.result.message


@pytest.mark.parametrize("wrap", [lambda features: {"type": "FeatureCollection", "features": features}, list])
def test_real_geojson_is_told_what_a_record_holds(empty, wrap):
    rewrite_municipalities(empty, lambda rows: wrap([{"type": "Feature", "geometry": r["geometry"]} for r in rows]))

    assert "each hold _id, type, name, code and simplifiedGeometry" in run(Seed, empty).result.message


def serve_with_half_an_emoji(sandbox, dataset, field):
    """Returns the id of the record whose text JavaScript cut in the middle of a character."""
    records = sorted(sandbox.eagle.rows(dataset), key=lambda record: record["_id"])
    records[0] = records[0] | {field: "Cut \ud83d"}
    page = [{"searchResults": records[:100], "meta": [{"searchResultsTotal": len(records)}]}]
    sandbox.faults.on(eagle_page(dataset, 0), answer(200, json.dumps(page).encode()), times=None)
    return records[0]["_id"]


@pytest.mark.parametrize(("dataset", "field"), [("Document", "displayName"), ("Project", "description")])
def test_half_a_surrogate_pair_in_a_stored_field_is_named_by_its_row(empty, dataset, field):
    serve_with_half_an_emoji(empty, dataset, field)

    seed = run(Seed, empty, live=True)

    assert (failed_gates(seed), writes(empty)) == (["storable"], [])
    [row] = table(seed, "unstorable")
    assert (row["Kind"], row["Id"] in report(seed)) == (dataset.lower(), True)


def test_half_a_surrogate_pair_in_a_field_that_isnt_stored_does_no_harm(empty):
    serve_with_half_an_emoji(empty, "Document", "remark")

    assert run(Seed, empty).result.status == "passed"
