"""Make the fixture of release 0.2.0. Here `tests` is that release's too."""

from recording import (
    HERE,
    age,
    begin,
    change_eagle,
    forbidden,
    keep,
    killed_after,
    record,
    record_a_killed_walk,
    record_killed_seeds,
    record_plans_and_journals,
    run,
    store_at_staff,
)

from ops.sandbox import Sandbox
from ops.sandbox.faults import any_write, cosmos_write
from tests import world
from tests.app.sources import Track
from tests.jobs.verify.helpers import GHOST, plant_index_row, take_down_the_row_only

RULE = """\
container = "projects"
where = "c.id = '1'"


def change(row):
    return {"sector": "Patched"}
"""


def public_with_text(sandbox):
    return [id for id in world.extracted(sandbox) if world.document(sandbox, id)["isPublished"]]


def record_a_keep_file():
    facts = change_eagle()
    with Sandbox(HERE / ".sandbox") as sandbox:
        kept = next(id for id in public_with_text(sandbox) if id not in facts.values())
        sandbox.eagle.delete("Document", kept)
    (HERE / "keep.txt").write_text(f"{kept}\n")
    run("seed", "seed", reconcile=True, keep_ids="keep.txt")
    keep("planned-with-a-keep-file", kept=kept, **facts)


def record_a_patch():
    for scene, live in (("patch-planned", False), ("patched", True)):
        with begin("current") as sandbox:
            before = sandbox.cosmos.dump()
        (HERE / "rule.py").write_text(RULE)
        run("patch", "patch", rule="rule.py")
        if live:
            run("patch", "live", live=True, plan="runs/patch")
        keep(scene, before=before)


def record_a_verify():
    for scene, live in (("verify-planned", False), ("verified", True)):
        with begin("current") as sandbox:
            held, unindexed, *_ = public_with_text(sandbox)
            take_down_the_row_only(sandbox, held)
            sandbox.search.run_indexers()
            sandbox.search.delete("documents", unindexed)
            plant_index_row(sandbox)
        run("verify", "verify")
        if live:
            run("verify", "live", live=True, plan="runs/verify")
            run("explain", "explain", id=held)
        keep(scene, held=held, unindexed=unindexed, ghost=GHOST)


def record_a_rollout():
    age()
    run("rollout", "status")
    run("rollout", "rollout", action="apply")
    run("public_config", "public-config")
    run("list_ids", "failed", **forbidden(any_write()), live=True)
    run("seed", "refused", ends="refused", only="nothing")
    keep("rollout-planned")


def record_a_purge():
    """The orphan's document is stored, so the journal has that document's file beside the index row."""
    with begin("current") as sandbox:
        id = public_with_text(sandbox)[0]
        chunk = world.chunks(sandbox, id)[0]
        sandbox.cosmos.delete("chunks", chunk["id"], id)
        (orphan,) = (row for row in sandbox.search.rows("chunks") if row["chunkId"] == chunk["id"])
    run("backfill", "backfill", live=True, force=True)
    keep("purged", orphan=orphan)


def record_removed_text():
    """The release takes a new size or key for a replaced file, and deletes the text that was extracted from a draft.

    The seed publishes `draft`. The app has already published the other two.
    """
    with begin("current") as sandbox:
        draft, resized, rekeyed, *_ = public_with_text(sandbox)
        published = [world.document(sandbox, id) for id in (resized, rekeyed)]
        for id in (draft, resized, rekeyed):
            store_at_staff(sandbox.cosmos, id)
        sandbox.cosmos.put_many("documents", published)
        for id in (draft, resized):
            world.eagle_edits(sandbox, "Document", id, internalSize=world.document(sandbox, id)["fileSize"] + 1)
        world.eagle_edits(sandbox, "Document", rekeyed, internalURL="migrated/file.pdf")
        chunks = sandbox.cosmos.rows("chunks")
    run("seed", "seed", live=True)
    keep("text-removed", draft=draft, resized=resized, rekeyed=rekeyed, chunks=chunks)


def swap_guids(sandbox):
    """Give Track's rows 1 and 3 each other's guid."""
    links = {id: world.project(sandbox, id)["eagleId"] for id in ("1", "3")}
    Track(sandbox).edit(1, epic_guid=links["3"])
    Track(sandbox).edit(3, epic_guid=links["1"])


def move_the_guid(sandbox):
    """Give the guid of Track's row 1 to a row that DEMI doesn't have yet."""
    Track(sandbox).edit(1, epic_guid="")
    guid = world.project(sandbox, "1")["eagleId"]
    Track(sandbox).add({"track_project_id": 900, "name": "The right row", "epic_guid": guid})


def record_a_swap():
    with begin("current") as sandbox:
        swap_guids(sandbox)
    run("seed", "seed", live=True)
    keep("swapped")


def record_killed_relinks():
    """Each is killed once row 1 has parked its hold, which no other row has taken over."""
    relinks = {"killed-in-a-relink": (move_the_guid, ["1"]), "killed-in-a-swap": (swap_guids, ["1", "3"])}
    for scene, (relink, held) in relinks.items():
        with begin("current") as sandbox:
            for id in held:
                world.staff_take_down(sandbox, id)
            relink(sandbox)
        run("seed", "seed", **killed_after(cosmos_write("projects")), live=True)
        keep(scene)


if __name__ == "__main__":
    record(
        record_plans_and_journals,
        record_a_keep_file,
        record_a_patch,
        record_a_verify,
        record_a_rollout,
        record_a_purge,
        record_removed_text,
        record_a_swap,
        record_killed_relinks,
        lambda: record_killed_seeds("killed-with-chunks-deleted", "killed-in-a-move"),
        record_a_killed_walk,
    )
