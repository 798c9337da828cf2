"""Make the fixture of release 0.1.0."""

import shutil

from recording import (
    HERE,
    age,
    change_eagle,
    forbidden,
    keep,
    killed_after,
    record,
    record_a_killed_walk,
    record_killed_seeds,
    record_plans_and_journals,
    roll_out,
    run,
)

from ops.sandbox.faults import any_write, cosmos_write


def asks_for_rows(request):
    return request.service == "cosmos" and "/docs" in request.path


def undo_a_seed():
    change_eagle()
    shutil.rmtree(HERE / "runs/undone", ignore_errors=True)
    run("seed", "undone", live=True, reconcile=True)


def record_a_killed_rollout():
    age()
    puts_the_source = killed_after(lambda request: request.method == "PUT" and "datasources" in request.path)
    run("rollout", "rollout", **puts_the_source, action="apply", live=True)
    keep("killed-before-a-reset")


def record_every_ending():
    jobs = [
        ("seed", change_eagle, cosmos_write("documents"), {"live": True, "reconcile": True}),
        ("reconcile_review", change_eagle, asks_for_rows, {}),
        ("restore", undo_a_seed, cosmos_write("documents"), {"live": True, "run": "runs/undone"}),
        ("list_ids", age, any_write(), {"live": True}),
        ("backfill", roll_out, any_write(), {"live": True, "force": True}),
        ("rollout", age, any_write(), {"live": True, "action": "apply"}),
        ("public_config", age, any_write(), {"live": True, "force": True}),
        ("corpus_stats", age, asks_for_rows, {}),
    ]
    for job, prepare, match, parameters in jobs:
        for ending, how in {"passed": {}, "failed": forbidden(match), "killed": killed_after(match)}.items():
            prepare()
            if parameters.get("live") and ending == "passed":
                run(job, f"{job}-dry", **parameters | {"live": False})
            run(job, f"{job}-{ending}", **how, **parameters)
    run("rollout", "rollout-status")
    run("seed", "seed-refused", ends="refused", only="nothing")
    shutil.rmtree(HERE / ".sandbox")
    keep("endings")


if __name__ == "__main__":
    record(
        record_plans_and_journals,
        record_killed_seeds,
        record_a_killed_walk,
        record_a_killed_rollout,
        record_every_ending,
    )
