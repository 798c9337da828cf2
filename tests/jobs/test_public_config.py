import pytest

from ops.jobs.public_config import PublicConfig
from ops.model.rows import without_system_fields
from ops.sandbox.faults import after, answer, before, cosmos_write, lose_reply
from tests.support import failed_gates, report, run, table, writes

PAYLOAD = {"ENVIRONMENT": "dev", "LOG_LEVEL": 0, "SURVEY_URL": None, "KEYCLOAK_SECRET": "left-out-secret"}
ITEM = {"id": "public", "ENVIRONMENT": "dev", "LOG_LEVEL": 0}
OLD = {"id": "public", "ENVIRONMENT": "dev", "LOG_LEVEL": 4, "API_PATH": "/old"}
PUSHED = {"id": "public", "ENVIRONMENT": "dev", "BANNER_COLOUR": "pushed"}


@pytest.fixture
def sandbox(empty):
    empty.eagle.config = PAYLOAD
    return empty


def stored(sandbox):
    row = sandbox.cosmos.get("config", "public", "public")
    return row and without_system_fields(row)


def test_a_dry_run_shows_the_item_and_the_live_run_creates_it(sandbox):
    dry = run(PublicConfig, sandbox)
    assert {row["Key"]: row["Value"] for row in table(dry, "item")}["LOG_LEVEL"] == "0"
    assert (writes(sandbox), dry.result.next_command) == ([], "demi-ops public-config --live --env dev")
    live = run(PublicConfig, sandbox, live=True)
    assert (live.result.status, live.result.counters["written"], stored(sandbox)) == ("passed", 1, ITEM)


def test_a_stored_item_is_replaced_whole_and_only_with_force(sandbox):
    sandbox.cosmos.put("config", OLD)
    kept = run(PublicConfig, sandbox, live=True)
    assert (kept.result.status, writes(sandbox)) == ("passed", [])
    assert {row["Key"]: row["Change"] for row in table(kept, "changes")} == {
        "LOG_LEVEL": "changed",
        "API_PATH": "removed",
    }
    run(PublicConfig, sandbox, live=True, force=True)
    again = run(PublicConfig, sandbox, live=True, force=True)
    assert (stored(sandbox), again.result.details["outcome"], len(writes(sandbox))) == (ITEM, "unchanged", 1)


@pytest.mark.parametrize(("earlier", "status"), [(None, "passed"), (OLD, "failed")])
@pytest.mark.parametrize("moment", ["after Eagle answered", "just before the write"])
def test_a_push_that_lands_meanwhile_is_never_overwritten(sandbox, earlier, status, moment):
    def push():
        sandbox.cosmos.put("config", PUSHED)

    if earlier:
        sandbox.cosmos.put("config", earlier)
    if moment == "after Eagle answered":
        sandbox.faults.on(lambda request: request.service == "eagle", after(push))
    else:
        sandbox.faults.on(cosmos_write("config"), before(push))
    job = run(PublicConfig, sandbox, live=True, force=bool(earlier))
    assert (stored(sandbox), job.result.status, job.result.counters["written"]) == (PUSHED, status, 0)


def test_a_write_whose_reply_was_lost_counts_as_written(sandbox):
    sandbox.faults.on(cosmos_write("config"), lose_reply())
    job = run(PublicConfig, sandbox, live=True, force=True)
    assert (job.result.status, job.result.details["outcome"], stored(sandbox)) == ("passed", "created", ITEM)


def test_a_refused_write_fails_and_claims_nothing(sandbox):
    sandbox.faults.on(cosmos_write("config"), answer(403, {"message": "no"}))
    result = run(PublicConfig, sandbox, live=True).result
    assert (result.status, result.headline, result.counters["written"]) == ("failed", "", 0)


@pytest.mark.parametrize(
    ("payload", "status", "cause"),
    [
        (PAYLOAD | {"ENVIRONMENT": "prod"}, "refused", "'prod', but this run is aimed at dev"),
        ({"LOG_LEVEL": 0}, "failed", "without an ENVIRONMENT"),
        ([PAYLOAD], "failed", "is an array"),
        (None, "failed", "404"),
    ],
)
def test_a_payload_that_is_not_this_environments_config_writes_nothing(sandbox, payload, status, cause):
    sandbox.eagle.config = payload
    job = run(PublicConfig, sandbox, live=True, force=True)
    assert (job.result.status, writes(sandbox)) == (status, [])
    assert cause in job.result.message


def test_malformed_project_pages_are_dropped_with_a_warning(sandbox):
    sandbox.eagle.config = PAYLOAD | {"EXTENDED_PROJECT_PAGES": {"nope": "page"}}
    job = run(PublicConfig, sandbox, live=True)
    assert (failed_gates(job), stored(sandbox)) == ([], ITEM)
    assert "EXTENDED_PROJECT_PAGES was dropped" in job.result.warnings[0]


def test_no_file_of_the_run_holds_a_secret_and_upstream_text_stays_text(sandbox):
    sandbox.eagle.config = PAYLOAD | {"APPINSIGHTS_CONNECTION_STRING": "Key=new-secret", "BANNER_COLOUR": "<script>"}
    sandbox.cosmos.put("config", OLD | {"APPINSIGHTS_CONNECTION_STRING": "Key=old-secret", "STRAY": "stray-secret"})
    job = run(PublicConfig, sandbox, live=True, force=True)
    page = report(job)
    assert "&lt;script&gt;" in page
    assert "KEYCLOAK_SECRET" in page
    assert not [path for path in job.run.folder.path.iterdir() if b"-secret" in path.read_bytes()]
    assert stored(sandbox)["APPINSIGHTS_CONNECTION_STRING"] == "Key=new-secret"
