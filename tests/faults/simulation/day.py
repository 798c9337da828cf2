"""One random day: acts and runs in turn, with the checks after each run, and then an evening that must mend it all."""

import shutil
from random import Random

from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from tests.faults.checker import account, exposure, outcome, settled, text
from tests.faults.checker.runs import Violation
from tests.faults.checker.state import State
from tests.faults.explorer.exploring import forget_deleted_work
from tests.faults.explorer.registry import CEDAR
from tests.faults.explorer.running import Running, execute, is_write, take_down_meanwhile
from tests.faults.simulation.acts import ACTS
from tests.faults.simulation.registry import FAMILIES, NOTIFICATIONS, PROJECTS
from tests.faults.simulation.steps import STEPS, Command
from tests.jobs.verify.helpers import commands_to_follow, parse
from tests.support import table

STEPS_A_DAY = 7
CALM_EVERY = 10
MAX_NIGHTS = 4
PAUSE_S = 70  # before each run: longer than Eagle's proxy keeps an answer
OPERATORS = ("ana", "ben")
_FAULTS = {"kill": 6, "kill-before": 2, "lost-reply": 1, "lost-reply-then-outage": 1}
_NAME_ROWS = {"project", "ids", "exclude", "keep_ids"}


class Day:
    """Most of what happens in a day happens to one parent and its documents, so that the events meet."""

    def __init__(self, stage, morning, seed, trace=None):
        stage.rewind(morning)
        self.stage = stage
        self.random = Random(f"day {seed}")
        self.parent = self.random.choices(list(FAMILIES), [3, 5, 1])[0]
        self.documents = list(FAMILIES[self.parent])
        self.is_calm = seed % CALM_EVERY == 0  # every push arrives, and the only run is the nightly check
        self.plans = []  # the command and the folder of each dry run that has something to apply
        self.undoable = []  # the folders of the live runs that wrote
        self.cut_off = []  # the commands that were killed, or met an outage
        self._homes = stage.folder / "operators"
        self._trace = trace
        self._violations = []
        shutil.rmtree(self._homes, ignore_errors=True)
        stage.sandbox.eagle.hides_documents_of_hidden_projects = self.chance(0.5)

    def chance(self, probability):
        return self.random.random() < probability

    def a_document(self):
        """Draw one of the day's documents. The first and the newest come up most."""
        others = [id for family in FAMILIES.values() for id in family]
        return self.random.choice(
            [self.documents[0], self.documents[-1], *self.documents] if self.chance(0.9) else others
        )

    def a_project(self):
        return self.parent if self.parent in PROJECTS and self.chance(0.9) else self.random.choice(PROJECTS)

    def a_record(self):
        return self.a_document() if self.chance(0.6) else self.a_project()

    def live_through(self):
        """Return the day's violations."""
        later = self.stage.sandbox.eagle.hides_documents_of_hidden_projects
        self._say(f"Eagle {'hides' if later else 'serves'} the documents of a hidden parent.")
        for number in range(STEPS_A_DAY):
            for _ in range(self.random.randint(0, 3) if number else 4):
                self._perform(self._draw(ACTS))
            if self.is_calm:
                self._calm_night()
                continue
            if self.chance(0.5):
                self._run_indexers()
            while (command := self._draw(STEPS)(self)) is None:
                pass
            self._run(command, self._draw(_FAULTS) if command.live and self.chance(0.3) else None, is_by_day=True)
        if self.chance(0.5):
            self._do_as_verify_says()
        self._evening()
        return list(dict.fromkeys(self._violations))

    def _draw(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def _perform(self, act):
        stage = self.stage
        before = self._trace is not None and State.of(stage.sandbox)
        stage.wait(2)
        act(self)
        self._forget_what_went_with_its_row()
        if before:
            after = State.of(stage.sandbox)
            self._say(f"*** {act.__name__.replace('_', ' ')}")
            changes = [*after.eagle_changes_since(before), *after.changes_since(before)]
            self._say(*(f"       {change}" for change in changes))

    def _forget_what_went_with_its_row(self):
        """A hold or an edit is kept on its row alone, so a delete that is right takes it along."""
        forget_deleted_work(self.stage)
        state, decisions = State.of(self.stage.sandbox), self.stage.app.decisions
        decisions.holds = {
            id: level
            for id, level in decisions.holds.items()
            if state.find("documents", id) or state.find("projects", id)
        }

    def _run_indexers(self):
        self._say("*** the indexers run")
        self.stage.sandbox.search.run_indexers()

    def _run(self, command, fault=None, *, is_by_day=False):
        stage = self.stage
        stage.wait(PAUSE_S)
        home = self._homes / self.random.choice(OPERATORS)
        at = int(self.random.expovariate(0.35))
        running = Running(stage, command.job, command.parameters, home, trace=self._trace, live=command.live)
        self._say("", f"{home.name}/{running.folder.name}: {command}")
        is_met_by_a_takedown = is_by_day and command.live and command.job is Seed and not fault and self.chance(0.25)
        act = self._take_down_meanwhile if is_met_by_a_takedown else None
        running.run(at if fault or act else None, fault, act, among=is_write)
        self._note(command, running)
        self._report(command.job.name, [*running.violations(), *self._wrongs_of_the_day(command, running)])
        self._forget_what_went_with_its_row()
        return running.result

    def _take_down_meanwhile(self):
        self._say(f"     *** another operator takes {(id := self.a_record())} down")
        take_down_meanwhile(self.stage, id)
        return State.of(self.stage.sandbox)

    def _note(self, command, running):
        if running.killed or running.services_down:
            self.cut_off.append(command)
        if running.watch.landed and (running.folder / "journal.sqlite").exists():
            self.undoable.append(running.folder)
        if not command.live and running.passed and any("--plan" in each for each in _commands_of(running.result)):
            self.plans.append((command, running.folder))

    def _wrongs_of_the_day(self, command, running):
        watch, result = running.watch, running.result
        if not command.live and any(map(is_write, running.requests)):
            yield Violation("sent a write in a dry run", "")
        if not (running.passed or running.killed or running.services_down or _was_rightly_stopped(running)):
            yield Violation("didn't pass", result["message"])
        if not running.passed:
            return
        if not running.search_was_down:
            yield from outcome.new_loose_ends(watch)
        yield from text.chunks_left_hidden(watch.state, text.widened_documents(watch))
        yield from account.unaudited(account.deleted_ids(watch), self.stage.sandbox.audit.events)
        if account.says_that_all_is_done(result) and not watch.knowledge.met_an_act:
            yield from self._left_undone(command, running)

    def _left_undone(self, command, running):
        """Make the same run afresh, dry, with nothing deferred, withheld or excluded. It must find nothing to do."""
        in_full = running.watch.run.parameters
        parameters = {name: value for name, value in in_full.items() if name not in ("plan", "exclude")}
        parameters |= {"republish": True} if "run" in parameters else {}
        if command.live or parameters != in_full:
            fresh = execute(self.stage, command.job, parameters, self._homes / "auditor").result
            if fresh.status == "passed" and fresh.drift:
                yield Violation("said that all is done, and a fresh dry run finds more", fresh.headline)

    def _nightly_check(self):
        """Run a whole verify once the indexers have run. It must call exposed just what the checker does."""
        self._run_indexers()
        self.stage.wait(PAUSE_S)
        job = execute(self.stage, Verify, {"check": True, "comments": True}, self._homes / "nightly")
        findings = table(job, "findings")
        self._say(f"verify --check: {job.result.headline} {job.result.message}", *job.result.attention)
        self._say(*(f"     {row['Severity']} {row['Id']} {row['Code']}: {row['Mend']}" for row in findings))
        if job.result.status != "passed" or job.outcome.unknowns:
            self._report("verify", [Violation("couldn't judge everything", job.result.message)])
        exposed = {row["Id"] for row in findings if row["Severity"] == "exposed"}
        self._report(
            "verify", list(exposure.disagreements(State.of(self.stage.sandbox), self.stage.app.decisions, exposed))
        )
        return job, findings

    def _calm_night(self):
        """Excuse: the app cascades nothing from a hidden notification, and leaves a held project's twin public."""
        _, findings = self._nightly_check()
        has_a_twin = len(self.stage.app.find("projects", eagleId=CEDAR)) > 1
        if not (self.parent in NOTIFICATIONS or has_a_twin):
            exposed = (row for row in findings if row["Severity"] == "exposed" and row["Code"] != "under_hidden_parent")
            false_alarms = [row["Id"] for row in exposed if row["Under"] not in NOTIFICATIONS]
            self._report("verify", [Violation("said exposed, though every push arrived", id) for id in false_alarms])

    def _do_as_verify_says(self):
        """Follow its commands, night after night. That must end with none, and only a person's tasks left."""
        followed = set()
        for _ in range(MAX_NIGHTS):
            job, findings = self._nightly_check()
            if not (commands := commands_to_follow(job, followed)):
                unowned = [row for row in findings if row["Mend"].startswith(("demi-ops", "Not ", "This plan"))]
                self._report(
                    "verify", [Violation("left a finding to nobody", f"{row['Id']} {row['Code']}") for row in unowned]
                )
                return
            for command in commands:
                self._follow(command)
        self._report("verify", [Violation("still had commands to give", str(job.outcome.remedies))])

    def _follow(self, command):
        job_type, parameters = parse(command)
        is_live = parameters.pop("live", False)
        result = self._run(Command(job_type, parameters, is_live))
        if not is_live and "--live" in (result["next_command"] or ""):
            self._follow(result["next_command"])

    def _evening(self):
        """A reconcile, the cascades that are due and verify's repairs must leave DEMI as Eagle and staff have it."""
        self._say("", "The evening.")
        self._run(Command(Seed, {"reconcile": True}))
        for project in self.stage.app.find("projects"):
            if project.get("cascadePendingAt"):
                self.stage.app.cascade(project)
        self._run_indexers()
        if self._unsettled():
            self.plans.clear()
            self._run(Command(Verify, {"comments": True}, live=False))
            for _, folder in self.plans:
                self._run(Command(Verify, {"plan": str(folder)}))
            self._run_indexers()
        self._report("day", self._unsettled())

    def _unsettled(self):
        return list(settled.wrongs(State.of(self.stage.sandbox), self.stage.app.decisions))

    def _report(self, who, violations):
        self._say(*(f"  !!! {each.kind}: {each.detail}" for each in violations))
        self._violations += [Violation(f"{who} {each.kind}", each.detail) for each in violations]

    def _say(self, *lines):
        if self._trace is not None:
            self._trace.extend(lines)


def _was_rightly_stopped(running):
    """The ids are drawn blindly, so one may name no row, or a restore a takedown. Then nothing may be written."""
    result = running.result
    failed = {gate["name"] for gate in result["gates"] if not gate["passed"]}
    if account.waits_to_lift_a_takedown(result):
        return not running.watch.landed
    is_about_ids = result["status"] == "refused" or failed == {"keep_ids_known"}
    return is_about_ids and not running.watch.landed and bool(_NAME_ROWS & running.watch.run.parameters.keys())


def _commands_of(result):
    return [result["next_command"] or "", *(each["command"] for each in result["details"].get("remedies") or ())]
