"""A tour of every job, through the command, on a sandbox that predates the parent fields."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ops.model.rows import Row, without_system_fields
from ops.runs.folder import RunFolder, runs_root
from ops.runs.result import Result
from ops.sandbox import Sandbox

SANDBOX = Path(".sandbox-demo").absolute()
RULE = Path(__file__).parents[1] / "examples/flag_published_chunks.py"
MAX_ROLLOUT_STEPS = 12
DELETED_BUT_INDEXED = "5a000001a94afbdd2c1bb228"  # the sandbox begins with its public row in the documents index


def run(command: str | None) -> tuple[Result, str]:
    """Run a demi-ops command line, and return its result and its quoted run folder."""
    assert command, "The run named no next command."
    print(f"\n$ {command}", flush=True)
    arguments = [sys.executable, "-m", "ops.cli", *shlex.split(command)[1:]]
    variables = os.environ | {"ENVIRONMENT": "sandbox", "DEMI_SANDBOX_DIR": str(SANDBOX)}
    done = subprocess.run(arguments, env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    folder = RunFolder(Path(done.stdout.rsplit("Report: ", 1)[1].splitlines()[0]).parent)
    result = folder.load()
    print(f"  {result.headline}\n  {folder.report_file}", flush=True)
    return result, shlex.quote(str(folder.path))


def expect(is_so: bool, claim: str) -> None:
    if not is_so:
        sys.exit(f"The demo expected this, and it isn't so: {claim}")
    print(f"\nChecked: {claim}")


def containers() -> dict[str, list[Row]]:
    with Sandbox(SANDBOX) as sandbox:
        return {name: list(map(without_system_fields, rows)) for name, rows in sandbox.cosmos.dump().items()}


def seed() -> None:
    dry, _ = run("demi-ops seed")
    run(dry.next_command)
    run(f"demi-ops patch {shlex.quote(str(RULE))}")
    run("demi-ops list-ids")
    run("demi-ops public-config --live")


def roll_out() -> None:
    """Follow only the commands that status and the dry runs give."""
    result, _ = run("demi-ops rollout status")
    for _ in range(MAX_ROLLOUT_STEPS):
        if result.details.get("complete"):
            break
        step, _ = run(result.next_command)
        if "--live" in (step.next_command or ""):
            run(step.next_command)
        result, _ = run("demi-ops rollout status")
    expect(result.details.get("complete") is True, "the rollout is complete.")
    with Sandbox(SANDBOX) as sandbox:
        stamped = all(row.get("parentFieldsVersion") for row in sandbox.search.rows("chunks"))
    expect(stamped, "no index row is unstamped.")


def reconcile_and_restore() -> None:
    before = containers()
    with Sandbox(SANDBOX) as sandbox:
        lost = {row["id"] for row in public_with_text(before["documents"])[::50]}
        records = [record for record in sandbox.eagle.rows("Document") if record["_id"] in lost]
        for id in lost:
            sandbox.eagle.delete("Document", id)
    review, _ = run("demi-ops reconcile-review")
    _, applied = run(review.next_command)
    expect(len(containers()["chunks"]) < len(before["chunks"]), "the deleted documents' chunks are gone.")
    dry, _ = run(f"demi-ops restore {applied} --republish")
    run(dry.next_command)
    expect(containers() == before, "the containers are as they were before the deletes.")
    with Sandbox(SANDBOX) as sandbox:
        sandbox.eagle.put_many("Document", records)


def back_up_and_recover() -> None:
    before, store = containers(), shlex.quote(str(SANDBOX / "backups"))
    run(f"demi-ops backup --to {store}")
    with Sandbox(SANDBOX) as sandbox:
        lost = {row["id"] for row in public_with_text(before["documents"])[::50]}
        for chunk in (chunk for chunk in before["chunks"] if chunk["documentId"] in lost):
            sandbox.cosmos.delete("chunks", chunk["id"], chunk["documentId"])
    dry, _ = run(f"demi-ops recover --from {store}")
    run(dry.next_command)
    expect(containers() == before, "the lost chunks are back as they were.")


def verify_and_mend() -> None:
    """Leave a taken-down document public in search, and lose another from search."""
    with Sandbox(SANDBOX) as sandbox:
        sandbox.search.run_indexers()
        taken_down, unindexed = public_with_text(sandbox.cosmos.rows("documents"))[1:3]
        staff = {"read": ["staff"], "ownRead": ["staff"], "isPublished": False}
        sandbox.cosmos.put("documents", taken_down | staff | {"levelHeldAt": taken_down["updatedAt"]})
        sandbox.search.delete("documents", unindexed["id"])
    found, _ = run("demi-ops verify")
    named = {row[2] for row in found.tables["findings"].sample}
    damaged = {taken_down["id"], unindexed["id"], DELETED_BUT_INDEXED}
    expect(named == damaged, "verify names the three damaged ids, and no other.")
    explained, _ = run(f"demi-ops explain {taken_down['id']}")
    expect(taken_down["id"] in str(explained.next_command), "explain gives the command that mends that one id.")
    run(found.next_command)
    run("demi-ops verify --check")
    print("\nChecked: verify --check exits 0.")


def take_down_and_release() -> None:
    id = public_with_text(containers()["documents"])[5]["id"]
    _, takedown = run(f"demi-ops takedown {id} --reason 'It names a minor.' --live")
    run("demi-ops seed --live")
    expect(id not in {row["id"] for row in public_with_text(containers()["documents"])}, "a seed leaves it hidden.")
    dry, _ = run(f"demi-ops restore {takedown}")
    run(dry.next_command)
    expect(id in {row["id"] for row in public_with_text(containers()["documents"])}, "it is public again.")


def public_with_text(documents: list[Row]) -> list[Row]:
    extracted = [row for row in documents if row.get("contentExtracted") and row.get("isPublished")]
    return [row for row in extracted if row["sourceSystem"] == "eagle"]


if __name__ == "__main__":
    shutil.rmtree(SANDBOX, ignore_errors=True)
    run("demi-ops doctor")
    seed()
    roll_out()
    reconcile_and_restore()
    back_up_and_recover()
    run("demi-ops corpus-stats")
    take_down_and_release()
    verify_and_mend()
    print(f"\nAll the reports: {runs_root() / 'index.html'}")
