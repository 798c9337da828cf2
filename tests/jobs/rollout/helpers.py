"""An operator at the keyboard, and one who goes around the tool."""

import json
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

from azure.core.credentials import AzureKeyCredential
from azure.search.documents import SearchClient

from ops.clients.search_definitions import DefinitionsWriter
from ops.jobs.backfill import Backfill
from ops.jobs.list_ids import ListIds
from ops.jobs.rollout import Rollout
from ops.model.chunks import VERSION_1_FIELDS
from ops.model.search_definitions import ETAG
from tests.support import run, writes

JOBS = {"rollout": Rollout, "backfill": Backfill, "list-ids": ListIds}
APPLY = ["rollout apply --only chunks", "rollout apply --live --plan RUN"]
NAMES = {"indexes": "chunks", "datasources": "demi-chunks-ds", "indexers": "chunks-indexer"}


def rollout(sandbox, action="status", env=None, **parameters):
    return run(Rollout, sandbox, env, action=action, **parameters)


def states(job):
    return {step["step"]: step["state"] for step in job.result.details["steps"]}


def obey(sandbox, command, env=None):
    """Run a suggested command in this process."""
    _, job, *words = shlex.split(command)
    parameters = {"action": words.pop(0)} if job == "rollout" else {}
    while words:
        name = words.pop(0).removeprefix("--").replace("-", "_").replace("env", "environment")
        parameters[name] = words.pop(0) if words and not words[0].startswith("--") else True
    return run(JOBS[job], sandbox, env, **parameters)


def follow_status(sandbox, env=None):
    """Do as status says until it says complete, with a scheduled tick after each command. Returns the commands."""
    commands = []
    while not (status := rollout(sandbox, env=env).result).details["complete"]:
        command = status.next_command.removeprefix("demi-ops ").removesuffix(" --env dev")
        commands.append(re.sub(r"--plan \S+ --digest \w+", "--plan RUN", command))
        assert len(commands) < 10, commands
        result = obey(sandbox, status.next_command, env).result
        assert result.status == "passed", result.message
        sandbox.search.run_indexers()
    return commands


def service(sandbox):
    key = AzureKeyCredential(sandbox.variables["SEARCH_KEY"])
    return DefinitionsWriter({"endpoint": sandbox.variables["SEARCH_ENDPOINT"], "credential": key})


def index_client(sandbox):
    key = AzureKeyCredential(sandbox.variables["SEARCH_KEY"])
    return SearchClient(sandbox.variables["SEARCH_ENDPOINT"], "chunks", key)


def file_of(sandbox, kind):
    return Path(sandbox.variables["SEARCH_DEFINITIONS_DIR"]) / kind / f"{NAMES[kind]}.json"


def edit_file(sandbox, kind, edit):
    path = file_of(sandbox, kind)
    definition = json.loads(path.read_text())
    edit(definition)
    path.write_text(json.dumps(definition))


def put_by_hand(sandbox, kind, edit=lambda definition: None):
    """PUT the folder's definition, and nothing else."""
    definition = json.loads(file_of(sandbox, kind).read_text())
    if kind == "datasources":
        definition["credentials"] = {"connectionString": "<unchanged>"}
    edit(definition)
    service(sandbox).put(kind, definition, service(sandbox).get(kind, NAMES[kind])[ETAG])


def live_identity(sandbox):
    return service(sandbox).data_source("demi-chunks-ds")["identity"]["userAssignedIdentity"]


def another_machine(tmp_path):
    return {"XDG_STATE_HOME": tmp_path / "their-state", "DEMI_RUNS_DIR": tmp_path / "their-runs"}


def with_query(old, new):
    return lambda source: source["container"].update(query=source["container"]["query"].replace(old, new))


def without_column(name):
    return with_query(f"c.{name}, ", "")


def request_to(method, text):
    return lambda request: request.service == "search" and request.method == method and text in unquote(request.path)


def sent(sandbox):
    return [f"{request.method} {unquote(request.path)}" for request in writes(sandbox)]


def wrong_in_index(sandbox):
    """The chunks whose index row doesn't hold their document's parent fields."""
    documents = {row["id"]: row for row in sandbox.cosmos.rows("documents")}
    return [
        row["chunkId"]
        for row in sandbox.search.rows("chunks")
        if (document := documents.get(row["documentId"]))
        and (
            row.get("parentFieldsVersion") != 1 or any(row.get(name) != document.get(name) for name in VERSION_1_FIELDS)
        )
    ]
