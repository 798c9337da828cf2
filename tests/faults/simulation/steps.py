"""What operators run during a day.

To add a job, write a step for it here, and put what only that job must do in tests/faults/checker/duties.py.
A step takes the `Day` and returns a `Command`, or None when there is nothing for it to run yet.
"""

from dataclasses import dataclass, field, replace

from ops.jobs.backfill import Backfill
from ops.jobs.list_ids import ListIds
from ops.jobs.patch import Patch
from ops.jobs.reconcile_review import ReconcileReview
from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.jobs.takedown import Takedown
from ops.jobs.verify import Verify
from tests.faults.checker.runs import values_in
from tests.faults.explorer.registry import REPORT
from tests.faults.explorer.scenarios import rule

STEPS = {}


@dataclass(frozen=True)
class Command:
    job: type
    parameters: dict = field(default_factory=dict)
    live: bool = True

    def __str__(self):
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
            for name, value in (self.parameters | ({"live": True} if self.live else {})).items()
        ]
        return " ".join([self.job.name, *flags])


def step(weight):
    def register(choose):
        STEPS[choose] = weight
        return choose

    return register


def _selectors(day, *, may_exclude=True):
    """Draw a scope and an exclusion. Most runs have neither."""
    scope = day.random.choices([{}, {"project": day.parent}, {"ids": day.a_document()}], [6, 2, 1])[0]
    if may_exclude and "ids" not in scope and day.chance(0.2):
        return scope | {"exclude": day.a_document() if scope or day.chance(0.7) else day.a_project()}
    return scope


def _switch(day, name, chance):
    return {name: True} if day.chance(chance) else {}


def _keep_file(day):
    if day.chance(0.12):
        return {"keep_ids": day.stage.new_file("keep.txt", day.random.choice([day.a_document(), day.a_project()]))}
    return {}


@step(weight=8)
def seed(day):
    return Command(Seed, _selectors(day) | _keep_file(day), live=day.chance(0.6))


@step(weight=5)
def reconcile(day):
    parameters = _selectors(day) | _keep_file(day) | _switch(day, "include_unpublished", 0.35)
    if day.chance(0.3):
        return Command(ReconcileReview, parameters, live=False)
    return Command(Seed, parameters | {"reconcile": True})


@step(weight=14)
def apply_a_plan(day):
    """Any that was made today, even one that has been applied. The reviewer may strike a row."""
    if not day.plans:
        return None
    command, folder = day.plans.pop(day.random.randrange(len(day.plans))) if day.chance(0.85) else day.plans[0]
    in_the_plan = [id for id in day.documents if id.encode() in values_in(folder / "plan.sqlite")]
    struck = {"exclude": day.random.choice(in_the_plan)} if in_the_plan and day.chance(0.25) else {}
    return Command(Seed if command.job is ReconcileReview else command.job, {"plan": str(folder)} | struck)


@step(weight=9)
def restore(day):
    """Any live run of the day, in any order, and the newest more often than the others."""
    if not day.undoable:
        return None
    folder = day.undoable[-1] if day.chance(0.4) else day.random.choice(day.undoable)
    selectors = _selectors(day) if day.chance(0.5) else {}
    return Command(Restore, {"run": str(folder)} | selectors | _switch(day, "republish", 0.35), live=day.chance(0.8))


@step(weight=10)
def run_again_what_was_cut_off(day):
    return day.cut_off.pop() if day.cut_off else None


@step(weight=2)
def verify(day):
    """Only a scoped verify may write without a plan."""
    command = Command(Verify, _selectors(day) | (_switch(day, "skip_eagle", 0.3) or {"comments": True}), live=False)
    is_scoped = command.parameters.keys() & {"project", "ids"}
    return replace(command, live=True) if is_scoped else command


@step(weight=2)
def backfill(day):
    return Command(Backfill, _switch(day, "pending", 0.3) or _selectors(day, may_exclude=False))


@step(weight=2)
def patch(day):
    """No rule sets a field whose value the checker remembers as another writer's: a rule may rightly replace that."""
    container, fields = day.random.choice(
        [
            ("documents", {"region": "Peace"}),
            ("documents", {"description": None}),
            ("documents", {"projectPhaseId": REPORT}),
            ("projects", {"region": "Peace"}),
            ("chunks", {"language": "en"}),
        ]
    )
    return Command(
        Patch, rule(day.stage, container, "IS_DEFINED(c.id)", fields) | _selectors(day), live=day.chance(0.7)
    )


@step(weight=4)
def takedown(day):
    level = {"level": "team"} if day.chance(0.2) else {}
    return Command(Takedown, {"ids": day.a_record(), "reason": "A breach."} | level, live=day.chance(0.9))


@step(weight=1)
def list_ids(day):
    return Command(ListIds, _selectors(day), live=day.chance(0.7))
