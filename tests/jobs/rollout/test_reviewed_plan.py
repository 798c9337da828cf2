"""apply --plan: what the reviewer saw is what is PUT."""

import hashlib
import json
import shutil

import pytest

from ops.jobs.list_ids import ListIds
from ops.sandbox.faults import answer
from tests.jobs.rollout.helpers import (
    APPLY,
    edit_file,
    follow_status,
    live_identity,
    obey,
    put_by_hand,
    request_to,
    rollout,
    service,
    without_column,
)
from tests.support import report, run, writes


def add_a_field(index):
    index["fields"].append({"name": "unreviewed", "type": "Edm.Int32"})


def live_fields(sandbox, index="chunks"):
    return {field["name"] for field in service(sandbox).index(index)["fields"]}


def refusal(sandbox, review, env=None, **parameters):
    sandbox.requests.clear()
    result = rollout(sandbox, "apply", env, live=True, plan=review.run.folder.path, **parameters).result
    assert (result.status, writes(sandbox)) == ("refused", [])
    return result.message


def test_the_digest_is_that_of_the_stored_plan_and_is_in_the_report(aged):
    review = rollout(aged, "apply")
    content = (review.run.folder.path / "plan.json").read_bytes()
    assert (json.loads(content)["format"], review.result.details["digest"]) == (
        1,
        hashlib.sha256(content).hexdigest()[:12],
    )
    assert f"digest is {review.result.details['digest']}" in report(review)


def test_only_the_reviewed_definitions_are_put_although_the_folder_has_changed(aged):
    review = rollout(aged, "apply")
    edit_file(aged, "indexes", add_a_field)
    assert obey(aged, review.result.next_command).result.counters == {"put": 3, "reset": 1}
    assert live_fields(aged) & {"typeId", "unreviewed"} == {"typeId"}


def test_a_plan_brings_its_flags_and_its_sign_in_and_needs_no_folder(current):
    review = rollout(current, "apply", datasources="demi-chunks-ds", replace_sign_in=True)
    changed = {"SEARCH_DEFINITIONS_DIR": None, "DS_IDENTITY_ID": "/unreviewed"}
    result = obey(current, review.result.next_command, changed).result
    assert (result.status, result.counters) == ("passed", {"put": 2, "reset": 1})
    assert live_identity(current) == current.variables["DS_IDENTITY_ID"]


def test_a_plan_that_was_cut_off_is_finished_by_the_same_command(aged):
    command = rollout(aged, "apply").result.next_command
    aged.faults.on(request_to("PUT", "/indexers"), answer(400, {"error": {"message": "Cut off"}}))
    again = obey(aged, command).result.next_command
    assert sorted(again.split()) == sorted(command.split())
    assert obey(aged, again).result.counters == {"put": 0, "reset": 1}


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        ("indexes", add_a_field),
        ("datasources", without_column("typeId")),
        ("datasources", lambda source: source.update(identity={"userAssignedIdentity": "/another"})),
        ("indexers", lambda indexer: indexer.update(schedule={"interval": "PT1H"})),
    ],
)
def test_a_plan_is_refused_when_a_live_definition_has_changed_since(aged, kind, edit):
    review = rollout(aged, "apply")
    put_by_hand(aged, kind, edit)
    assert "has changed since the review" in refusal(aged, review)


def test_a_change_that_does_not_bear_on_the_plan_is_neither_refused_nor_undone(aged):
    review = rollout(aged, "apply")
    projects = service(aged).index("projects")
    add_a_field(projects)
    service(aged).put("indexes", projects, projects["@odata.etag"])
    put_by_hand(aged, "indexers")
    assert obey(aged, review.result.next_command).result.status == "passed"
    assert "unreviewed" in live_fields(aged, "projects")


def test_a_reset_that_the_review_did_not_show_is_refused(aged):
    review = rollout(aged, "apply")
    service(aged).put("indexers", service(aged).indexer("chunks-indexer") | {"name": "second"}, None)
    assert "A reset of second is now owed" in refusal(aged, review)


def test_a_swapped_plan_or_another_digest_is_refused(aged):
    review = rollout(aged, "apply")
    edit_file(aged, "indexes", add_a_field)
    other = rollout(aged, "apply")
    assert "isn't the one you meant" in refusal(aged, review, digest=other.result.details["digest"])
    shutil.copy(other.run.folder.path / "plan.json", review.run.folder.path)
    assert "but its report shows" in refusal(aged, review)
    (review.run.folder.path / "plan.json").unlink()
    assert "has no plan" in refusal(aged, review)


def test_a_plan_comes_only_from_a_dry_apply_that_passed_on_this_target(aged, current):
    review = rollout(aged, "apply", only="chunks")
    assert "is aimed at" in refusal(current, review)
    assert "is aimed at" in refusal(
        aged, review, {"SEARCH_ENDPOINT": aged.variables["SEARCH_ENDPOINT"].replace("127.0.0.1", "localhost")}
    )
    assert "was reviewed with" in refusal(aged, review, only="projects")
    assert "isn't a dry run of rollout apply" in refusal(aged, rollout(aged))
    edit_file(aged, "datasources", without_column("read"))
    assert "didn't pass" in refusal(aged, rollout(aged, "apply"))


def test_a_secret_stays_out_of_the_plan_and_must_be_as_it_was_reviewed(aged):
    edit_file(aged, "datasources", lambda source: source.update(encryptionKey={"applicationSecret": "hush"}))
    review = rollout(aged, "apply")
    assert b"hush" not in (review.run.folder.path / "plan.json").read_bytes()
    obey(aged, review.result.next_command)
    assert writes(aged)[1].json["encryptionKey"] == {"applicationSecret": "hush"}
    edit_file(aged, "datasources", lambda source: source.update(encryptionKey={"applicationSecret": "other"}))
    assert "only a hash of the encryptionKey" in refusal(aged, review)


def test_status_asks_for_a_new_review_once_its_plan_is_refused(aged):
    run(ListIds, aged, live=True)
    obey(aged, rollout(aged).result.next_command)
    put_by_hand(aged, "datasources", without_column("typeId"))
    assert obey(aged, rollout(aged).result.next_command).result.status == "refused"
    assert follow_status(aged)[:2] == APPLY
