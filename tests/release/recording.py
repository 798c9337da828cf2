"""What the releases' recorders share. script/record-release runs one in a scratch folder, with that release's `ops`.

A scene is an operator's working folder at one moment: its .sandbox/, its runs/ and any state file.
"""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import ops
from ops.cli.launch import job_named
from ops.reports.index import publish
from ops.sandbox import Corpus, Sandbox
from ops.sandbox.faults import answer, cosmos_write

SCRATCH = Path.cwd()
HERE = SCRATCH / "operator"
PACKED = SCRATCH / "packed"
PLACEHOLDER = "/recorded"
CORPUS = Corpus(documents=40, projects=5, largest_project_share=0.4)
NEW_DOCUMENT = "d" * 24


def begin(stored):
    """Replace the sandbox with a new one."""
    shutil.rmtree(HERE / ".sandbox", ignore_errors=True)
    return Sandbox(HERE / ".sandbox", CORPUS, stored)


def keep(scene, **facts):
    """Save the working folder, with what a test needs to know about it, and empty it."""
    facts["recorded_at"] = datetime.now(UTC).isoformat()
    (HERE / "facts.json").write_text(json.dumps(facts))
    shutil.move(HERE, PACKED / scene)
    HERE.mkdir()


def command(*arguments):
    variables = os.environ | {"ENVIRONMENT": "sandbox"}
    subprocess.run([sys.executable, "-m", "ops.cli", *arguments], cwd=HERE, env=variables, check=True)


def run(job, name, ends="passed", fault=None, **parameters):
    """Run a job in a process of its own, as runs/<name>. `fault` is given the faults of the job's sandbox."""
    folder = HERE / "runs" / name
    parameters |= {"environment": "sandbox", "run_dir": str(folder)}
    process = multiprocessing.get_context("fork").Process(target=_execute, args=(job, parameters, fault))
    process.start()
    process.join()
    result = json.loads((folder / "result.json").read_bytes())
    assert result["status"] == ends, f"{name} is {result['status']}, not {ends}. {result['message']}"
    assert process.exitcode == (-signal.SIGKILL if ends == "running" else 0)


def _execute(job, parameters, fault):
    start = Sandbox.start

    def start_with_fault(sandbox):
        fault(sandbox.faults)
        return start(sandbox)

    if fault:
        Sandbox.start = start_with_fault
    os.chdir(HERE)
    publish(job_named(job).execute(parameters).run.folder)


def killed_after(match, skip=0):
    def kill(request, forward):
        forward(request)
        os.kill(os.getpid(), signal.SIGKILL)

    return {"ends": "running", "fault": lambda faults: faults.on(match, kill, skip=skip)}


def forbidden(match, skip=0):
    return {"ends": "failed", "fault": lambda faults: faults.on(match, answer(403, {}), times=None, skip=skip)}


def change_eagle():
    """Give a seed one change of each kind to make, and return their ids and the rows as they are."""
    with begin("current") as sandbox:
        eagle = sandbox.eagle
        rows = sandbox.cosmos.dump()
        with_text = {chunk["documentId"] for chunk in rows["chunks"]}
        served = [row for row in rows["documents"] if row["isPublished"] and eagle.get("Document", row["id"])]
        renamed, moved, deleted, retyped, *_ = (
            eagle.get("Document", row["id"]) for row in served if row["projectId"] == "1" and row["id"] in with_text
        )
        store_at_staff(sandbox.cosmos, retyped["_id"])
        rows = sandbox.cosmos.dump()
        other = sandbox.cosmos.get("projects", "2", "2")["eagleId"]
        types = (item["_id"] for item in eagle.rows("List") if item["type"] == "doctype")
        eagle.put("Document", renamed | {"_id": NEW_DOCUMENT, "displayName": "New"})
        eagle.put("Document", renamed | {"displayName": "Renamed"})
        eagle.put("Document", moved | {"project": other})
        eagle.put("Document", retyped | {"type": next(id for id in types if id != retyped["type"])})
        eagle.delete("Document", deleted["_id"])
        eagle.put("Project", eagle.get("Project", other) | {"sector": "Another sector"})
    changed = {"renamed": renamed, "moved": moved, "deleted": deleted, "retyped": retyped}
    return {name: record["_id"] for name, record in changed.items()} | {"created": NEW_DOCUMENT, "before": rows}


def store_at_staff(cosmos, id):
    """Eagle serves the document, so a seed that retypes it owes its chunks both a stamp and a `read`."""
    hidden = {"read": ["staff"], "isPublished": False}
    cosmos.put("documents", cosmos.get("documents", id, "1") | hidden | {"ownRead": ["staff"]})
    cosmos.put_many("chunks", [chunk | hidden for chunk in cosmos.rows("chunks") if chunk["documentId"] == id])


def age():
    begin("aged").start().stop()


def roll_out():
    age()
    run("list_ids", "preparing-list-ids", live=True)
    run("rollout", "preparing-rollout", action="apply", live=True)
    for folder in HERE.glob("runs/preparing-*"):
        shutil.rmtree(folder)


def record_plans_and_journals():
    facts = change_eagle()
    command("seed", "--run-dir", "runs/seed")
    run("reconcile_review", "review")
    run("corpus_stats", "snapshot")
    keep("planned", **facts)

    facts = change_eagle()
    run("seed", "seed", live=True, reconcile=True)
    run("restore", "restore", run="runs/seed", republish=True)
    keep("seeded", **facts)

    age()
    run("list_ids", "list-ids")
    command("init")
    keep("aged")


def deletes(container, id):
    names_it = cosmos_write(container, id)
    return lambda request: names_it(request) and (request.method == "DELETE" or b'"Delete"' in request.body)


def record_killed_seeds(*scenes):
    """Record these scenes, or all four."""
    moments = {
        "killed-with-chunks-deleted": lambda facts: deletes("chunks", facts["deleted"]),
        "killed-with-row-deleted": lambda facts: deletes("documents", facts["deleted"]),
        "killed-with-chunks-owed": lambda facts: cosmos_write("documents", facts["retyped"]),
        "killed-in-a-move": lambda facts: cosmos_write("documents", facts["moved"]),
    }
    for scene in scenes or moments:
        facts = change_eagle()
        run("seed", "seed", **killed_after(moments[scene](facts)), live=True, reconcile=True)
        keep(scene, **facts)


def record_a_killed_walk():
    roll_out()
    first_of_the_rest = killed_after(lambda request: cosmos_write("chunks")(request) and _has_a_checkpoint())
    run("backfill", "backfill", **first_of_the_rest, live=True, force=True, concurrency=1)
    keep("killed-in-a-walk")


def _has_a_checkpoint():
    return any(any(json.loads(path.read_bytes())["walked"].values()) for path in HERE.glob("*.state.json"))


def pack(archive):
    """Write the archive, without this machine's paths, owners or times."""
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for path in sorted(path for path in PACKED.rglob("*") if path.is_file()):
            content = path.read_bytes()
            if b"\0" not in content:
                for folder, name in ((HERE, PLACEHOLDER), (SCRATCH, "/release"), (sys.prefix, "/python")):
                    content = content.replace(os.fsencode(folder), name.encode())
                path.write_bytes(content)
            for folder in (SCRATCH, sys.prefix, sys.base_prefix + "/lib"):
                assert os.fsencode(folder) not in content, f"{path} names {folder}"
            member = tarfile.TarInfo(str(path.relative_to(PACKED)))
            member.size = len(content)
            with path.open("rb") as file:
                tar.addfile(member, file)


def record(*recorders):
    """Record these scenes, and pack them as the archive that the command line names."""
    assert Path(ops.__file__).is_relative_to(SCRATCH), f"{ops.__file__} isn't the release's code"
    HERE.mkdir()
    PACKED.mkdir()
    for recorder in recorders:
        recorder()
    pack(sys.argv[1])
