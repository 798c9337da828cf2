"""The rollout's report. Each action fills its own sections."""

from __future__ import annotations

from collections.abc import Iterator

from ops.reports.blocks import Block, Command, Grid, Section, Text, listing
from ops.reports.charts import bars
from ops.runs.folder import RunFolder
from ops.runs.result import Result

TITLE = "Search rollout"

_STATES = {"done": "✓ done", "owed": "✗ owed", "waiting": "… waiting", "operator": "→ yours", "unknown": None}
_MEANINGS = {
    "filter dropped": "The index has no typeId, so the API drops the filter and names it in meta[0].dropped.filter.",
    "partially applied": "A filter matches only the chunks stamped so far, and the API marks its answer as degraded.",
    "complete": "Every chunk in the index is stamped, and filters reach them all.",
}


def steps(result: Result, folder: RunFolder) -> Iterator[Block]:
    if found := result.details.get("steps"):
        rows = [[_STATES[step["state"]], step["name"], step["evidence"]] for step in found]
        yield Grid("", ["State", "Step", "Evidence"], rows)


def roles(result: Result, folder: RunFolder) -> Iterator[Block]:
    for grant in result.details.get("grants", []):
        yield Command(f"Someone who may assign roles grants {grant['role']} with:", grant["grant"])
        yield Command("And revokes it afterwards with:", grant["revoke"])


def callers(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    if seen := result.details.get("callers_see"):
        projects = ", ".join(f"{state} in {count:,}" for state, count in result.details["projects"].items())
        yield Text(f"On a search of all projects: {seen}. {_MEANINGS[seen]} By project: {projects}.")
    yield listing(result, "callers")


def behind(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    sample = ", in a sample" if result.details.get("is_sample") else ""
    yield bars(f"Why index rows are behind{sample}", result.details.get("causes", {}))
    yield listing(result, "findings")


def poison(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    yield listing(result, "poison")
    for command in result.details.get("poison_repairs", []):
        yield Command("Repair with:", command)


def cost(result: Result, folder: RunFolder) -> Iterator[Block]:
    if (charge := result.counters.get("requestCharge")) is not None:
        yield Text(f"This status cost {charge:,.0f} request units (RU) in Cosmos.")


def changes(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    for name in ("definitions", "changes", "resets"):
        yield listing(result, name)
    if digest := result.details.get("digest"):
        yield Text(f"The plan's digest is {digest}.")


def runs(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    yield listing(result, "runs")


SECTIONS: dict[str, Section] = {
    "Steps": steps,
    "Missing roles": roles,
    "What callers see": callers,
    "Rows that are behind": behind,
    "Poison queue": poison,
    "Cost": cost,
    "Changes": changes,
    "Indexer runs": runs,
}
