"""Two operators' runs, from two machines, interleaved request by request. Then a third operator runs once more."""

import shutil
from dataclasses import dataclass
from functools import cache
from random import Random

from ops.jobs.backfill import Backfill
from ops.jobs.list_ids import ListIds
from ops.jobs.seed import Seed
from ops.jobs.takedown import Takedown
from tests.faults.checker import account, exposure, outcome
from tests.faults.checker.runs import Violation
from tests.faults.checker.state import State
from tests.faults.explorer import registry
from tests.faults.explorer.exploring import forget_deleted_work, run_earlier, settle
from tests.faults.explorer.running import Running, execute
from tests.faults.explorer.scenarios import RECONCILE, SCENARIOS, takedown
from tests.faults.simulation.steps import Command
from tests.faults.simulation.turns import Turns


@dataclass(frozen=True)
class Pair:
    """One operator runs an explorer's scenario. The other runs the same, or the `rival`."""

    scenario: str
    rival: Command | None = None

    def __str__(self):
        return f"{self.scenario} against {self.rival or 'itself'}"


_RUN_TWICE = """move move-of-a-held-document twin held-twin first-link old-copy delete delete-project denied narrow
    create edit republish-project reviewed-plan restore-delete restore-move restore-create purge verify-caps-rows"""
PAIRS = (
    *map(Pair, _RUN_TWICE.split()),
    Pair("delete", Command(Seed)),
    Pair("edit", Command(Backfill)),
    Pair("edit", Command(ListIds)),
    Pair("move", Command(Backfill)),
    Pair("patch-documents", Command(Seed)),
    Pair("restore-move", Command(Seed)),
    Pair("restore-create", Command(Seed)),
    Pair("restore-publication", Command(Seed)),
    Pair("restore-delete", Command(Seed, RECONCILE)),
    Pair("restore-delete", Command(Backfill)),
    Pair("takedown-of-a-document"),
    Pair("republish-document", Command(Takedown, takedown(registry.ALDER_1))),
    Pair("republish-project", Command(Takedown, takedown(registry.ALDER))),
    Pair("move", Command(Takedown, takedown(registry.CEDAR_1))),
    Pair("move", Command(Takedown, takedown(registry.CEDAR))),
    Pair("first-link", Command(Takedown, takedown(registry.CEDAR))),
)


class Races:
    """Seed N races pair number N, counting round and round, under a schedule of its own."""

    def __init__(self, stage):
        self._stage = stage
        self._settled = settle(stage)
        self._homes = stage.folder / "operators"
        self._prepared = cache(self._prepare)

    def _prepare(self, name):
        """Return the scenario's command, the stage before it, and the state that one undisturbed run leaves."""
        stage, scenario = self._stage, SCENARIOS[name]
        stage.rewind(self._settled)
        parameters = scenario.prepare(stage, lambda job, **given: run_earlier(stage, job, **given)) or {}
        registry.let_the_indexers_catch_up(stage)
        forget_deleted_work(stage)
        saved = stage.save()
        execute(stage, scenario.job, parameters | {"live": True}, stage.new_home())
        return Command(scenario.job, parameters), saved, self._after_the_indexers()

    def race(self, seed, trace=None):
        """Return the violations. `trace` is a list that gains the story."""
        stage, pair, random = self._stage, PAIRS[seed % len(PAIRS)], Random(f"pair {seed}")
        command, saved, undisturbed = self._prepared(pair.scenario)
        stage.rewind(saved)
        shutil.rmtree(self._homes, ignore_errors=True)
        stage.sandbox.cosmos.lagging_replica = random.random() < 0.5
        if trace is not None:
            trace.append(f"{pair}. The replica {'lags' if stage.sandbox.cosmos.lagging_replica else 'is up to date'}.")
        runs = [self._running(command, "ana", trace), self._running(pair.rival or command, "ben", trace)]
        start = runs[0].watch.start
        Turns(stage, runs, random, trace).play()
        found = [violation for run in runs for violation in run.violations()]
        found += _wrongs_of_both(runs)

        stage.wait(120)
        last = self._running(pair.rival or command, "cal", trace).run()
        found += last.violations()
        if not last.passed:
            found.append(Violation("didn't pass, after the other two", last.result["message"]))
        end = self._after_the_indexers()
        found += sorted(
            outcome.loose_ends(end, stage.app.decisions) - outcome.loose_ends(start, stage.app.decisions), key=str
        )
        found += outcome.missing_from_search(end)
        if pair.rival is None:
            found += outcome.differences(undisturbed, end, "ended elsewhere than one undisturbed run")
        if trace is not None:
            trace.extend(f"  !!! {each.kind}: {each.detail}" for each in found)
        return [Violation(f"run {each.kind}", f"{pair}: {each.detail}") for each in dict.fromkeys(found)]

    def _running(self, command, operator, trace):
        return Running(self._stage, command.job, command.parameters, self._homes / operator, trace=trace)

    def _after_the_indexers(self):
        self._stage.wait(300)
        self._stage.sandbox.search.run_indexers()
        return State.of(self._stage.sandbox)


def _wrongs_of_both(runs):
    """Yield what neither run may have done alone, but the two have done between them."""
    watch = runs[0].watch
    start, end = watch.start, watch.state
    undone = watch.run.undone
    for id in sorted({row["id"] for row in start.rows("documents")}):
        is_meant_to_go = id not in end.eagle or (undone and not undone.before.find("documents", id))
        if not end.find("documents", id) and not is_meant_to_go:
            yield Violation("left a document with no row", id)
    counted = sum(account.deletes_counted(run.result) for run in runs)
    landed = sum(len(account.deleted_ids(run.watch)) for run in runs)
    if counted != landed:
        yield Violation("didn't count each delete once", f"the two counted {counted}, where {landed} landed")
    were_visible = exposure.visible_ids(start)
    if any(run.result["job"] == "takedown" and not run.passed for run in runs):
        # Excuse: no etag keeps a Track row from taking over a public twin just before its takedown, which then fails.
        shown = {row.get("eagleId") for row in start.rows("projects") if row["id"] in were_visible} - {None}
        were_visible |= {row["id"] for row in end.rows("projects") if row.get("eagleId") in shown}
    for each in sorted(exposure.exposures(end, watch.decisions)):
        if each.sight.id not in were_visible:
            yield Violation(f"exposed a row although {each.cause}", str(each))
    if all(run.passed for run in runs):
        yield from outcome.new_loose_ends(watch)
