import json

import pytest

from ops.jobs.rollout import Rollout
from ops.sandbox.faults import after, before, lose_reply
from tests.jobs.rollout.helpers import (
    edit_file,
    file_of,
    obey,
    put_by_hand,
    request_to,
    rollout,
    sent,
    service,
    states,
    with_query,
    without_column,
)
from tests.support import failed_gates, report, run_until_killed, table, writes

RESET, RUN = (f"POST /indexers('chunks-indexer')/search.{verb}" for verb in ("reset", "run"))
PUTS = ["PUT /indexes('chunks')", "PUT /datasources('demi-chunks-ds')", "PUT /indexers('chunks-indexer')"]
NOTE = PUTS[1]  # that a reset is owed, or is no longer


def mapping(source, target):
    return lambda indexer: indexer["fieldMappings"].append({"sourceFieldName": source, "targetFieldName": target})


def test_the_dry_run_shows_the_diff_and_writes_nothing(aged):
    job = rollout(aged, "apply")
    assert (job.result.status, job.result.counters, writes(aged)) == ("passed", {"put": 3, "reset": 1}, [])
    differing = [row["Name"] for row in table(job, "definitions") if row["Against the live one"] == "DIFFERS"]
    assert differing == ["chunks", "demi-chunks-ds"]
    assert {"fields.typeId", "fields.parentFieldsVersion", "columns.typeId"} <= {
        r["Part"] for r in table(job, "changes")
    }
    assert "Edm.Int32" in report(job)
    plan = f"--plan {job.run.folder.path} --digest {job.result.details['digest']}"
    assert job.result.next_command == f"demi-ops rollout apply --live {plan} --env dev"


def test_the_live_run_puts_conditionally_in_order_resets_and_leaves_nothing_to_do(aged):
    job = rollout(aged, "apply", live=True)
    assert (job.result.status, sent(aged)) == ("passed", [*PUTS, RESET, RUN, NOTE])
    assert all(request.headers["if-match"].startswith('"0x') for request in writes(aged)[:3])
    assert int(table(job, "runs")[0]["Rows pulled"]) == len(aged.cosmos.rows("chunks"))
    again = rollout(aged, "apply", live=True)
    assert (again.result.status, len(writes(aged))) == ("passed", 6)


def test_naming_a_data_source_forces_its_put_and_the_reset(current):
    rollout(current, "apply", live=True, only="chunks", datasources="demi-chunks-ds")
    assert sent(current) == [*PUTS[1:], RESET, RUN, NOTE]


@pytest.mark.parametrize(("only", "expected"), [("chunks-indexer", [*PUTS, RESET, RUN, NOTE]), ("projects", [])])
def test_only_takes_the_name_of_an_indexer_or_an_index(aged, only, expected):
    assert (rollout(aged, "apply", live=True, only=only).result.status, sent(aged)) == ("passed", expected)


def test_an_index_that_gains_fields_for_columns_already_selected_is_reset(aged):
    put_by_hand(aged, "datasources")
    aged.requests.clear()
    rollout(aged, "apply", live=True)
    assert sent(aged) == [NOTE, PUTS[0], RESET, RUN, NOTE]


def test_a_forced_data_source_is_noted_before_its_index_gains_fields(aged):
    put_by_hand(aged, "datasources")
    aged.requests.clear()
    job = rollout(aged, "apply", live=True, datasources="demi-chunks-ds")
    assert (job.result.status, sent(aged)[:2]) == ("passed", [NOTE, PUTS[0]])


def test_new_definitions_are_created_and_their_first_run_is_followed(current):
    renamed = {"indexes": {}, "datasources": {}, "indexers": {"dataSourceName": "copy", "targetIndexName": "copy"}}
    for kind, changes in renamed.items():
        path = file_of(current, kind)
        path.with_name("copy.json").write_text(json.dumps(json.loads(path.read_text()) | changes | {"name": "copy"}))
    job = rollout(current, "apply", live=True)
    assert [request.headers.get("if-none-match") for request in writes(current)] == ["*"] * 3
    assert (job.result.status, table(job, "runs")[0]["State"]) == ("passed", "done")
    assert current.search.rows("copy") == current.search.rows("chunks")


def test_what_is_asked_for_wrongly_is_refused_before_any_request(aged, tmp_path):
    for parameters, cause in [
        ({"only": ""}, "only is empty"),
        ({"only": "chunk"}, "Did you mean chunks?"),
        ({"datasources": "chunks-ds"}, "Did you mean demi-chunks-ds?"),
        ({"definitions": tmp_path / "nowhere"}, "has no definitions"),
        ({"env": {"SEARCH_DEFINITIONS_DIR": None}}, "Give --definitions"),
        ({"env": {"SEARCH_ENDPOINT": None}}, "SEARCH_ENDPOINT isn't set"),
        ({"digest": "0123456789ab"}, "digest needs plan"),
        ({"replace_sign_in": True}, "replace_sign_in needs datasources"),
        ({"action": "status"}, "status doesn't take live"),
    ]:
        result = rollout(aged, **{"action": "apply", "live": True} | parameters).result
        assert (result.status, aged.requests) == ("refused", [])
        assert cause in result.message


def test_a_broken_file_is_named_with_its_fault(aged):
    twice = json.dumps({"name": "chunks", "fields": [{"name": "id", "type": "Edm.String"}] * 2})
    for content, cause in [("{", "isn't valid JSON"), ("[]", "is an array"), ("{}", "name: Field"), (twice, "2 times")]:
        file_of(aged, "indexes").write_text(content)
        message = rollout(aged, "apply", live=True).result.message
        assert "chunks.json" in message
        assert cause in message
    assert aged.requests == []


@pytest.mark.parametrize(
    ("kind", "edit", "gate"),
    [
        ("indexes", lambda index: index["fields"].pop(1), "additive"),
        ("datasources", without_column("read"), "additive"),
        ("datasources", without_column("typeId"), "columns"),
        ("datasources", with_query("c.documentId", "c.projectId AS documentId"), "additive"),
        ("datasources", with_query("WHERE", "WHERE c.pageNumber = 1 AND"), "additive"),
        ("datasources", with_query("c.typeId", "c.milestoneId AS typeId"), "columns"),
        ("indexers", mapping("milestoneId", "typeId"), "columns"),
        ("indexers", mapping("content", "read"), "additive"),
        ("indexers", lambda indexer: indexer.pop("schedule"), "additive"),
        ("indexers", lambda indexer: indexer.update(disabled=True), "additive"),
        ("indexers", lambda indexer: indexer.update(dataSourceName="other-ds"), "references"),
    ],
)
def test_a_bad_change_fails_the_dry_run_and_stops_every_put_of_the_live_one(aged, kind, edit, gate):
    edit_file(aged, kind, edit)
    assert [failed_gates(rollout(aged, "apply", live=live)) for live in (False, True)] == [[gate], [gate]]
    assert writes(aged) == []


@pytest.mark.parametrize(
    "change",
    [
        {"fieldMappings": [{"sourceFieldName": "id", "mappingFunction": {"name": "base64Encode"}}]},
        {"dataSourceName": "demi-projects-ds"},
    ],
    ids=["a new mapping onto the key", "another data source"],
)
def test_an_indexer_may_not_put_other_rows_in_its_index(current, change):
    path = file_of(current, "indexers").with_name("documents-indexer.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert (failed_gates(rollout(current, "apply", live=True)), writes(current)) == (["additive"], [])


def test_a_folder_that_predates_the_parent_fields_fails_a_gate_and_does_not_clear_the_deploy(outdated):
    job = rollout(outdated, "apply", live=True, only="chunks", datasources="demi-chunks-ds")
    assert (failed_gates(job), writes(outdated)) == (["parent_fields", "columns"], [])
    assert "may be deployed" not in report(job)


def test_only_an_apply_of_the_chunks_index_clears_the_deploy(aged):
    assert "may be deployed" not in rollout(aged, "apply", live=True, only="projects").result.next_note
    assert "may be deployed" in rollout(aged, "apply", live=True).result.next_note


def test_no_secret_in_a_definition_reaches_the_run_folder(aged):
    secrets = {"credentials": {"connectionString": "AccountKey=hush"}, "encryptionKey": {"applicationSecret": "hush"}}
    edit_file(aged, "datasources", lambda source: source.update(secrets))
    job = rollout(aged, "apply")
    assert "encryptionKey" in report(job)
    assert not [path for path in job.run.folder.path.iterdir() if b"hush" in path.read_bytes()]


def test_a_running_indexer_stops_every_put(aged):
    aged.search.hold_runs = True
    aged.search.run_indexers()
    assert (failed_gates(rollout(aged, "apply", live=True)), writes(aged)) == (["idle"], [])


def test_a_definition_that_someone_changes_meanwhile_is_kept(aged):
    theirs = before(lambda: put_by_hand(aged, "datasources", without_column("typeId")))
    aged.faults.on(request_to("PUT", "/indexes"), theirs)
    assert "Someone else changed the data source" in rollout(aged, "apply", live=True).result.message
    assert "typeId" not in service(aged).data_source("demi-chunks-ds")["container"]["query"]


def test_a_put_whose_reply_was_lost_is_no_failure(aged):
    aged.faults.on(request_to("PUT", "/datasources"), lose_reply())
    assert (rollout(aged, "apply", live=True).result.status, sent(aged)[-3:]) == ("passed", [RESET, RUN, NOTE])


def test_a_reset_that_a_killed_run_owes_is_seen_by_status_and_watch_and_made_by_the_next_apply(aged):
    assert run_until_killed(Rollout, aged, request_to("PUT", "/datasources"), action="apply", live=True)
    aged.search.run_indexers()
    assert states(rollout(aged))["data_source"] == "owed"
    watched = rollout(aged, "watch")
    assert failed_gates(watched) == ["reset_took"]
    aged.requests.clear()
    assert (obey(aged, watched.result.next_command).result.status, sent(aged)) == ("passed", [RESET, RUN, NOTE])
    assert states(rollout(aged))["data_source"] == "done"


def test_a_reset_that_does_not_take_is_made_again_even_without_waiting(aged):
    aged.search.ignored_resets = 1
    job = rollout(aged, "apply", live=True, no_wait=True)
    assert (job.result.status, sent(aged)[3:]) == ("passed", [RESET, RUN, RESET, RUN, NOTE])


def test_a_reset_that_never_takes_fails_and_stays_owed(aged):
    aged.search.ignored_resets = 3
    job = rollout(aged, "apply", live=True)
    assert (job.result.status, job.result.counters["reset"]) == ("failed", 0)
    assert "didn't take effect in 3 attempts" in job.result.message
    assert rollout(aged, "apply").result.counters == {"put": 0, "reset": 1}


def test_a_tick_that_begins_after_the_checks_is_not_reset_under(aged):
    aged.search.hold_runs = True
    aged.faults.on(request_to("PUT", "/indexers"), after(aged.search.run_indexers))
    job = rollout(aged, "apply", live=True)
    assert (job.result.status, sent(aged)) == ("failed", PUTS)
    assert "still owed" in job.result.message


def test_a_tick_that_begins_between_the_reset_and_our_run_is_the_run(aged):
    aged.search.hold_runs = True
    aged.faults.on(request_to("POST", "search.reset"), after(aged.search.run_indexers))
    job = rollout(aged, "apply", live=True, no_wait=True)
    assert (job.result.status, sent(aged)[3:]) == ("passed", [RESET, RUN, NOTE])
