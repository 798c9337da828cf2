"""One scenario's interleavings: a disturbed run, a rerun by another user, and the restores of both."""

import re
import shutil
from copy import deepcopy
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

import orjson

from ops.jobs.backfill import Backfill
from ops.jobs.backup import Backup
from ops.jobs.recover import Recover
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from ops.sandbox.faults import any_write, cosmos_write
from tests.faults.checker import account, judging, outcome, text
from tests.faults.checker.runs import Violation, journal_of
from tests.faults.checker.state import INDEXES, State, subject
from tests.faults.explorer import registry
from tests.faults.explorer.acts import ACTS
from tests.faults.explorer.refusals import REFUSALS
from tests.faults.explorer.running import FAULTS, WRITE_FAULTS, Running, execute

SKEWS_S = (-91, 91)
_SURVIVABLE = (None, "lost-reply", "throttle")
_ORDERED = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]{12}Z")
_ARBITRARY = re.compile(rb'\b[0-9a-f]{32}\b|"updatedAt":"[^"]+"|"eaglePushedAt":\d+')
_SECOND = re.compile(rb'"_ts":\d+')


@dataclass(frozen=True)
class Interleaving:
    """With both a fault and an act, the act comes after the run that the fault ended."""

    scenario: str
    at: int | None = None
    fault: str | None = None
    act: str | None = None

    def __str__(self):
        if self.at is None:
            return self.scenario
        return f"{self.scenario}:{self.at}:{'+'.join(filter(None, (self.fault, self.act)))}"

    @classmethod
    def parse(cls, text):
        if ":" not in text:
            return cls(text)
        scenario, at, what = text.split(":")
        names = what.split("+")
        if unknown := set(names) - {*ACTS, *FAULTS, *WRITE_FAULTS, *REFUSALS}:
            raise ValueError(f"There is no fault or act named {min(unknown)}.")
        act = names.pop() if names[-1] in ACTS else None
        return cls(scenario, int(at), next(iter(names), None), act)


@dataclass
class SoFar:
    """What the runs and acts of one interleaving have done, for the checks on its later runs."""

    was_acted_on: bool = False
    left_by_acts: set = field(default_factory=set)  # loose ends that are the app's doing
    hidden_by_acts: set = field(default_factory=set)  # chunks whose flag the app lowered after a run was cut off
    marks_dropped: set = field(default_factory=set)  # documents whose delete a push called off after that
    widened: set = field(default_factory=set)  # documents that a run made more visible
    patched: set = field(default_factory=set)  # chunks that a run changed
    deleted: set = field(default_factory=set)


def settle(stage):
    """Fill the stage as a first seed and the app would, and return that for scenarios to begin from."""
    registry.fill_sources(stage)
    run_earlier(stage, Seed, live=True)
    registry.add_what_the_app_makes(stage)
    registry.let_the_indexers_catch_up(stage)
    return stage.save()


def run_earlier(stage, job_type, **parameters):
    """Run a job unwatched, on a machine of its own, and return its run folder."""
    stage.wait(120)
    job = execute(stage, job_type, parameters, stage.new_home())
    assert job.result.status == "passed", job.result.message
    stage.sandbox.search.run_indexers()
    stage.wait(120)
    return str(job.run.folder.path)


def forget_deleted_work(stage):
    """An earlier run isn't watched, so nothing has noted the work that went with its deletes."""
    state, decisions = State.of(stage.sandbox), stage.app.decisions
    decisions.work = {key: value for key, value in decisions.work.items() if state.find(*key[:2])}


class Exploration:
    def __init__(self, stage, settled, scenario):
        self._stage = stage
        self._scenario = scenario
        self._home = stage.folder / "users"
        self._sequels = {}  # the violations that follow a first run, by the state that it left
        stage.rewind(settled)
        self._origin = State.of(stage.sandbox)
        self._parameters = scenario.prepare(stage, lambda job, **given: run_earlier(stage, job, **given)) or {}
        registry.let_the_indexers_catch_up(stage)
        stage.sandbox.audit.events.clear()
        forget_deleted_work(stage)
        self._saved = stage.save()
        self._store = Path(self._parameters["to"]) if scenario.job is Backup else None
        if self._store:
            shutil.copytree(self._store, self._store.with_name("as-prepared"))
        self._start = State.of(stage.sandbox)
        self._inherited = outcome.loose_ends(self._start, stage.app.decisions)
        self._reset(None)
        undisturbed = self._running(scenario.job, self._parameters, "first").run()
        self.requests = undisturbed.requests
        self._idleness = list(self._work_not_done(undisturbed.watch))
        self._undisturbed = self._after_the_indexers()

    def _work_not_done(self, watch):
        """A run that did nothing would keep every promise."""
        if self._scenario.passes and not watch.landed and self._scenario.job is not Backup:
            yield Violation("run changed nothing", "")
        if (deleted := account.deleted_ids(watch)) != set(self._scenario.deletes):
            yield Violation("run didn't delete just what its scenario expects", f"it deleted {sorted(deleted)}")

    def interleavings(self):
        name = self._scenario.name
        acts = ACTS if self._scenario.passes else ()
        yield Interleaving(name)
        for at, request in enumerate(self.requests):
            yield from (Interleaving(name, at, fault) for fault in FAULTS)
            yield from (Interleaving(name, at, act=act) for act in acts)
            if any_write()(request):
                yield from (Interleaving(name, at, fault) for fault in WRITE_FAULTS)
                yield from (Interleaving(name, at, "kill", act) for act in acts)
            if cosmos_write()(request):
                yield from (Interleaving(name, at, fault) for fault in REFUSALS)

    def explore(self, interleaving, trace=None):
        """Returns the violations, each named for the run that made it. `trace` is a list that gains the story."""
        self._reset(trace)
        fault = interleaving.fault
        act = interleaving.act and (lambda: self._perform(interleaving.act))
        first = self._running(self._scenario.job, self._parameters, "first")
        first.run(interleaving.at, fault, None if fault else act)
        must_pass = fault in _SURVIVABLE and not (act and not fault)
        found = self._judge(first, "run", must_pass=must_pass)
        if interleaving.at is None:
            found += self._idleness
        if first.refusal:
            found += self._named("run", list(self._wrongs_after_a_refusal(first)))
        if fault and act:
            self._act_between_the_runs(act)
        skew_s = SKEWS_S[(len(first.watch.landed) + len(interleaving.act or "")) % 2]
        key = self._fingerprint(first), skew_s
        if key not in self._sequels or trace is not None:
            self._sequels[key] = self._rerun_and_restore(first, skew_s)
        return list(dict.fromkeys(found + self._sequels[key]))

    def _wrongs_after_a_refusal(self, running):
        if running.passed:
            yield Violation("passed although Cosmos refused a write", str(running.refusal))
        yield from running.refusal.narrowings_held_up(running.watch.state, self._undisturbed, self._scenario.deletes)

    def _act_between_the_runs(self, act):
        """Note what the act leaves that no rerun could know of."""
        before = State.of(self._stage.sandbox)
        after = act()
        self._so_far.marks_dropped |= judging.marks_dropped(before, after)
        # Excuse: the app's re-stamp lowers the flag without raising a chunk, and only the flag said that it was owed.
        hidden = [set(text.chunks_left_hidden(state, self._so_far.widened)) for state in (before, after)]
        self._so_far.hidden_by_acts |= hidden[1] - hidden[0]

    def _reset(self, trace):
        self._stage.rewind(self._saved)
        shutil.rmtree(self._home, ignore_errors=True)
        if self._store:
            shutil.rmtree(self._store)
            shutil.copytree(self._store.with_name("as-prepared"), self._store)
        self._trace = trace
        self._so_far = SoFar()

    def _running(self, job_type, parameters, user, earlier=()):
        self._say(f"{user}: {job_type.name} {parameters}")
        home, live = self._home / user, job_type is not Backup
        return Running(self._stage, job_type, parameters, home, self._origin, earlier, self._trace, live=live)

    def _perform(self, name):
        stage = self._stage
        before = State.of(stage.sandbox)
        known = outcome.loose_ends(before, stage.app.decisions)
        ACTS[name](stage, self._scenario)
        stage.wait(0.002)
        work = stage.app.decisions.work
        for key in [key for key in work if key[2] in self._scenario.overwrites]:
            del work[key]
        after = State.of(stage.sandbox)
        self._so_far.left_by_acts |= outcome.loose_ends(after, stage.app.decisions) - known
        self._so_far.was_acted_on = True
        self._say(f"     *** {name}", *(f"       {change}" for change in after.changes_since(before)))
        return after

    def _rerun_and_restore(self, first, skew_s):
        scenario = self._scenario
        self._stage.wait(5)
        self._stage.skew(skew_s)
        self._say(f"The clock is {skew_s:+} s off.")
        rerun = self._running(scenario.job, self._parameters, "second", [first]).run()
        found = self._judge(rerun, "rerun", must_pass=True)
        if not rerun.passed:
            return found
        state = self._after_the_indexers()
        ends = self._missing_from_search(state)
        if not self._so_far.was_acted_on:
            kind = "ended elsewhere than an undisturbed run"
            ends += outcome.differences(self._undisturbed, state, kind)
        found += self._named("rerun", ends)
        if scenario.job is Restore or not scenario.passes:
            return found
        if not self._so_far.was_acted_on:
            after_the_rerun = self._stage.save()
            so_far = deepcopy(self._so_far)
            found += self._restore([rerun, first], republish=True)
            self._stage.rewind(after_the_rerun)
            self._so_far = so_far
        return found + self._restore([rerun, first], republish=False)

    def _restore(self, runs, republish):
        """Undo the runs in turn. With `republish`, that must bring back the state before them."""
        found = []
        done = []
        self._stage.skew(0)
        for undone in (each for each in runs if self._can_be_restored(each)):
            self._stage.wait(5)
            parameters = {"run": str(undone.folder), "republish": republish}
            user = f"{'republishing' if republish else 'undoing'}-{undone.folder.parent.name}"
            done.append(self._running(Restore, parameters, user, runs + done).run())
            found += self._judge(done[-1], "restore", must_pass=not account.waits_to_lift_a_takedown(done[-1].result))
        if done and all(each.passed for each in done):
            state = self._after_the_indexers()
            ends = self._missing_from_search(state)
            if republish and self._scenario.is_undone_exactly:
                ends += self._not_as_before(state)
            # Excuse: a recovery that couldn't read search can't know which index rows were a last copy, so all stay.
            if self._scenario.job is Recover and any(each.search_was_down for each in runs):
                ends = [end for end in ends if not re.match(r"chunks index \S+ is new", end.detail)]
            found += self._named("restore", ends)
        return found

    def _missing_from_search(self, state):
        ends = outcome.missing_from_search(state)
        return [end for end in ends if subject(end.detail) not in self._so_far.marks_dropped]

    def _can_be_restored(self, run):
        """A backfill's stamps aren't undone. Only its purge is."""
        if self._scenario.job is Backfill:
            return any(not change.after for change, _, _ in run.watch.landed)
        return bool(run.watch.landed)

    def _not_as_before(self, state):
        """What a backfill or a verify mended stays mended, but for the index rows that it deleted."""
        if self._scenario.job in (Backfill, Verify):
            lost = {key for index in INDEXES for key in self._start.tables[index].keys() - state.tables[index].keys()}
            return [Violation("didn't put a purged index row back", key) for key in sorted(lost)]
        found = list(
            outcome.differences(self._start, state, "ended elsewhere than before the runs", after_an_undo=True)
        )
        for change in state.changes_since(self._start):
            if change.fields == {"itemHash"} and change.key not in self._so_far.patched:
                found.append(Violation("put a chunk back unchanged, without its itemHash", change.key))
        return found

    def _judge(self, running, role, *, must_pass):
        watch = running.watch
        self._so_far.widened |= text.widened_documents(watch)
        self._so_far.deleted |= account.deleted_ids(watch)
        self._so_far.patched |= {each.key for each, _, _ in watch.landed if each.before and each.after}
        found = running.violations()
        if not self._scenario.passes:
            found += [Violation("passed a gate that it must fail", "")] * running.passed
            found += [Violation("wrote before failing a gate", str(each[0])) for each in watch.landed[:1]]
        elif must_pass and not running.passed:
            found.append(Violation("didn't pass", running.result["message"]))
        if running.passed:
            found += self._unfinished(running)
        return self._named(role, found)

    def _unfinished(self, running):
        """A seed must finish whatever it finds. The other jobs must finish what they began."""
        watch = running.watch
        ends = outcome.loose_ends(watch.state, watch.decisions)
        is_seed = watch.run.job == "seed"
        if watch.knowledge.met_an_act or not is_seed:
            ends -= self._so_far.left_by_acts
        if not is_seed:
            ends -= self._inherited
        if watch.run.undone:
            ends -= set(outcome.only_in_search(watch.run.undone.before))  # it was asked to put these back
        if watch.run.undone and self._scenario.job is not Restore:
            ends -= outcome.loose_ends(watch.start, watch.decisions)
        ends -= {end for end in self._inherited | self._so_far.left_by_acts if self._is_left_out(watch, end)}
        ends |= set(text.chunks_left_hidden(watch.state, self._so_far.widened)) - self._so_far.hidden_by_acts
        ends |= set(account.unaudited(self._so_far.deleted, self._stage.sandbox.audit.events))
        ends |= {end for end in self._work_left(watch) if not self._is_left_out(watch, end)}
        ends = sorted(ends, key=str)
        return judging.without_what_search_kept(ends, watch, running.result) if running.search_was_down else ends

    def _work_left(self, watch):
        state = watch.state
        if watch.run.job == "seed" and not watch.knowledge.met_an_act:
            yield from outcome.flags_left_up(state)
        if watch.run.job == "verify" and not self._so_far.was_acted_on:
            yield from outcome.loose_ends(state, watch.decisions)
            yield from outcome.flags_left_up(state)
            yield from outcome.text_out_of_line(state)

    def _is_left_out(self, watch, end):
        id = subject(end.detail)
        return id in self._scenario.beyond_repair or watch.scope.leaves_out(id, watch.state)

    def _named(self, role, violations):
        self._say(*(f"  !!! {each.kind}: {each.detail}" for each in violations))
        return [Violation(f"{role} {each.kind}", each.detail) for each in violations]

    def _after_the_indexers(self):
        self._stage.wait(300)
        self._stage.sandbox.search.run_indexers()
        return State.of(self._stage.sandbox)

    def _fingerprint(self, first):
        """What a rerun or a restore depends on. Of dates only the order counts, and of etags only which match."""
        state = State.of(self._stage.sandbox)
        decisions = self._stage.app.decisions
        facts = [
            *(state.tables, state.eagle, sorted(map(str, decisions.work.items())), decisions.holds),
            *(self._so_far.was_acted_on, first.passed, first.watch.knowledge.outdated_answers),
            *(first.watch.knowledge.met_an_act, bool(first.watch.landed)),
            [sorted(map(str, each)) for each in vars(self._so_far).values() if isinstance(each, set)],
            account.unaudited(self._so_far.deleted, self._stage.sandbox.audit.events),
            first.search_was_down and self._scenario.job is Recover,
            sorted(path.name for path in self._store.glob("*/*")) if self._store else None,
        ]
        described = _SECOND.sub(b"", orjson.dumps(facts) + journal_of(first.folder))
        numbers = {}
        described = _ARBITRARY.sub(lambda found: numbers.setdefault(found[0], b"%d" % len(numbers)), described)
        ranks = {moment: b"%d" % rank for rank, moment in enumerate(sorted(set(_ORDERED.findall(described))))}
        described = _ORDERED.sub(lambda found: ranks[found[0]], described)
        return blake2b(described, digest_size=16).digest()

    def _say(self, *lines):
        if self._trace is not None:
            self._trace.extend(lines)
