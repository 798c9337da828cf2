import shlex

from ops.cli.launch import job_named
from ops.jobs.verify import Verify
from tests import world
from tests.app import acl
from tests.support import run, table

GHOST = "f" * 24


def found(job):
    return sorted((row["Id"], row["Code"]) for row in table(job, "findings"))


def severities(job):
    return {(row["Id"], row["Code"]): row["Severity"] for row in table(job, "findings")}


def parse(command):
    """The job and the parameters of a suggested command."""
    _, job, *words = shlex.split(command)
    given = {}
    for word, after in zip(words, [*words[1:], "--"], strict=True):
        if word.startswith("--") and word != "--env":
            given[word[2:].replace("-", "_")] = True if after.startswith("--") else after
    return job_named(job.replace("-", "_")), given


def follow(command, sandbox):
    """Run a suggested command in this process."""
    job_type, parameters = parse(command)
    done = run(job_type, sandbox, **parameters)
    assert done.result.status == "passed", done.result.message
    return done


def commands_to_follow(job, followed):
    """Return verify's commands, and add them to `followed`. Text that one recover couldn't find is a person's task."""
    tried = {command for command in followed if command.startswith("demi-ops recover")}
    commands = [remedy.command for remedy in job.outcome.remedies or () if remedy.command not in tried]
    followed.update(commands)
    return commands


def obey(sandbox, **parameters):
    """Follow verify's commands to their live runs until it gives none, and return the last verify."""
    followed = set()
    for _ in range(4):
        sandbox.search.run_indexers()
        job = run(Verify, sandbox, **parameters)
        if not (commands := commands_to_follow(job, followed)):
            return job
        for command in commands:
            done = follow(command, sandbox).result
            if not done.live and "--live" in (done.next_command or ""):
                follow(done.next_command, sandbox)
    raise AssertionError(f"It still says: {job.outcome.remedies}")


def take_down_the_row_only(sandbox, id):
    """As a takedown that stopped after its first write."""
    world.app_writes(sandbox, "documents", id, read=world.STAFF, ownRead=world.STAFF, levelHeldAt=world.EARLIER)


def set_chunks(sandbox, id, **values):
    sandbox.cosmos.put_many("chunks", [chunk | values for chunk in world.chunks(sandbox, id)])


def lose_from_search(sandbox, id):
    for row in world.index_rows(sandbox, id):
        sandbox.search.delete("chunks" if "chunkId" in row else "documents", row["id"])


def plant_index_row(sandbox, id=GHOST):
    sandbox.search.put(
        "documents", {"id": id, "displayName": "A ghost", "projectId": "1"} | acl.visibility(world.PUBLIC)
    )
