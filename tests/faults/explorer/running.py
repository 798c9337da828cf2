"""One run of a job on the stage, under the checker's eye, with whatever is to happen at one of its requests."""

import io
import json
import re
import shutil
from contextlib import redirect_stdout
from itertools import count
from urllib.parse import unquote

from ops.jobs.seed import Seed
from ops.jobs.takedown import Takedown
from ops.sandbox.faults import any_write
from ops.sandbox.http import Hangup, Reply
from tests.faults.checker import takedowns
from tests.faults.checker.account import deleted_ids
from tests.faults.checker.judging import violations_of
from tests.faults.checker.runs import PastRun, Run, with_those_of_its_plan
from tests.faults.checker.state import CONTAINERS, State
from tests.faults.checker.watch import REGISTRY, Watch
from tests.faults.explorer.refusals import REFUSALS, Refusal
from tests.faults.explorer.stage import machine_of, unwatched

# What may happen at any request, and what only differs from those at a write.
FAULTS = ("kill-before", "lost-reply", "outage")
WRITE_FAULTS = ("kill", "lost-reply-then-outage", "throttle")
REQUEST_S = 0.013

_TABLE = re.compile(r"/colls/([^/]+)/docs|/indexes\('([^']+)'\)/docs")
is_write = any_write()


class Killed(Exception):
    """Ends a job whose process would have died. What it writes to its folder from then on is thrown away."""


class Running:
    """`home` stands for an operator's machine. It holds their runs, their locks and whatever state a job keeps."""

    def __init__(self, stage, job_type, parameters, home, origin=None, earlier=(), trace=None, *, live=True):
        self.home = home
        self.folder = _next_folder(home)
        self.requests = []
        self.killed = False
        self.refusal = None
        self.services_down = set()
        self._stage = stage
        self._job_type = job_type
        self._trace = trace
        self._parameters = parameters | ({"live": True} if live else {})
        self._at = self._fault = self._act = None
        self._counts = lambda request: True
        self._counted = 0
        deleted = frozenset(id for each in earlier for id in deleted_ids(each.watch))
        in_full = with_those_of_its_plan(parameters, stage.history)
        run = Run(job_type.name, in_full, self.folder, stage.history, deleted)
        self.watch = Watch(run, State.of(stage.sandbox), stage.app.decisions, origin)

    def run(self, at=None, fault=None, act=None, *, among=None):
        """Run the job. The act, then the fault, come at request number `at`, of all or of those `among` picks."""
        self._at = at
        self._fault = fault
        self._act = act
        self._counts = among or self._counts
        self._stage.intercept = self.intercept
        try:
            with redirect_stdout(io.StringIO()):
                self.go()
        finally:
            self._stage.intercept = unwatched
        return self

    def go(self):
        """Run the job, once the stage sends its requests to `intercept`."""
        _execute(self._stage, self._job_type, self._parameters, self.folder)
        if self.killed:
            shutil.rmtree(self.folder)
            (self.home / ".at-the-kill").rename(self.folder)
        self.result = json.loads((self.folder / "result.json").read_bytes())
        self.passed = self.result["status"] == "passed"
        watch, run = self.watch, self.watch.run
        changes = [change for change, _, _ in watch.landed]
        past = PastRun(
            run.job,
            run.parameters,
            machine_of(self.home),
            self.folder,
            watch.start,
            watch.state,
            changes,
            watch.knowledge.met_an_act,
        )
        self._stage.history[str(self.folder)] = past
        self._say(f"  => {self.result['status']}. {self.result['headline']} {self.result['message']}")
        for line in (*self.result["warnings"], self.result["next_note"]):
            if line:
                self._say(f"     {line}")

    @property
    def search_was_down(self):
        return "search" in self.services_down

    def violations(self):
        """Return what the checks on every run find, once this one has ended."""
        return violations_of(self.watch, self.result, killed=self.killed, search_was_down=self.search_was_down)

    def intercept(self, request, forward):
        if self.killed:
            raise Killed
        if is_metadata(request):
            return forward(request)
        self._stage.wait(REQUEST_S)
        is_the_moment = self._counts(request) and self._counted == self._at
        self._counted += bool(self._counts(request))
        self.requests.append(request)
        if is_the_moment and self._act:
            self.watch.after_act(self._act())
        fault = self._fault if is_the_moment else None
        if self._trace is not None:
            self._say(f"{len(self.requests) - 1:4} {describe(request)}" + (f"   <<< {fault}" if fault else ""))
        return self._answer_for_the_service(request, fault) or self._deliver(request, forward(request), fault)

    def _answer_for_the_service(self, request, fault):
        if fault == "kill-before":
            self._kill()
        if fault in REFUSALS:
            self.refusal = Refusal.of(fault, request)
        if self.refusal and (reply := self.refusal.reply_to(request)):
            self._say("       refused")
            return reply
        if fault == "throttle":
            return Reply(429, {"message": "Too many requests"}, {"x-ms-retry-after-ms": "5", "Retry-After": "1"})
        if fault == "outage" or request.service in self.services_down:
            self.services_down.add(request.service)
            return Reply(503, {"message": "The service is unavailable."})
        return None

    def _deliver(self, request, reply, fault):
        if is_write(request):
            self._check(request, answered=fault is None)
        if fault == "kill":
            self._kill()
        if fault == "lost-reply-then-outage":
            self.services_down.add(request.service)
        if fault:
            raise Hangup
        self.watch.knowledge.hear(request, reply)
        return reply

    def _check(self, request, answered):
        found = _TABLE.search(unquote(request.path))
        if not found or (found[1] and found[1] not in CONTAINERS):
            return
        known = len(self.watch.violations)
        state = self.watch.state.refreshed(self._stage.sandbox, found[1] or f"{found[2]} index")
        for change in self.watch.after_write(state, answered=answered):
            self._say(f"       {change}")
        for violation in self.watch.violations[known:]:
            self._say(f"       !!! {violation.kind}: {violation.detail}")

    def _kill(self):
        shutil.copytree(self.folder, self.home / ".at-the-kill")
        self.killed = True
        raise Killed

    def _say(self, line):
        if self._trace is not None:
            self._trace.append(line)


def execute(stage, job_type, parameters, home):
    """Run a job unwatched, and return it. The stage remembers it, for the checks on a run that applies or undoes it."""
    folder = _next_folder(home)
    before = State.of(stage.sandbox)
    with redirect_stdout(io.StringIO()):
        job = _execute(stage, job_type, parameters, folder)
    after = State.of(stage.sandbox)
    in_full = with_those_of_its_plan(parameters, stage.history)
    changes = after.changes_since(before)
    stage.history[str(folder)] = PastRun(job_type.name, in_full, machine_of(home), folder, before, after, changes)
    return job


def take_down_meanwhile(stage, id):
    """Have another operator take a record down, unwatched, even between two requests of a watched run."""
    intercept, home = stage.intercept, stage.home
    stage.intercept = unwatched
    try:
        folder = str(
            execute(stage, Takedown, {"ids": id, "reason": "A breach.", "live": True}, stage.new_home()).run.folder.path
        )
    finally:
        stage.intercept = intercept
        stage.sit_at(home)
    for change in stage.history[folder].changes:
        if change.table in REGISTRY and takedowns.HOLD in change.fields:
            takedowns.note_hold(stage.app.decisions, change.table, change.after)
    return folder


def _execute(stage, job_type, parameters, folder):
    """A seed leaves out the boundaries, which nothing else writes to."""
    home = folder.parent
    stage.sit_at(home)
    stages = {"only": "projects,documents"} if job_type is Seed and "plan" not in parameters else {}
    own = {"XDG_STATE_HOME": str(home / "state"), "DEMI_RUNS_DIR": str(home), "RECONCILE_LOG": str(home / "log")}
    return job_type.execute(parameters | stages | {"run_dir": str(folder)}, stage.variables | own)


def _next_folder(home):
    return next(folder for number in count(1) if not (folder := home / f"run-{number}").exists())


def describe(request):
    if request.service == "eagle":
        asked = request.query.get("and[_id]")
        return (
            f"eagle {request.query.get('dataset', ['Comment'])[0]} {'by id: ' + ' '.join(asked) if asked else 'page'}"
        )
    path = unquote(request.path).removeprefix("/dbs/demi/colls/").replace("/docs", "")
    body = request.json if request.body else {}
    if request.service == "cosmos" and isinstance(body, list):
        what = ", ".join(operation["operationType"] for operation in body)
    elif request.service == "audit":
        path, what = "event", body[0]["TargetId"]
    else:
        what = body.get("query") or body.get("filter") or ""
        what = " ".join(what.split())
    return f"{request.service} {'WRITE' if is_write(request) else 'read'} {path} {what:.110}"


def is_metadata(request):
    """What the SDK asks for itself, and no row can change."""
    is_plan = "x-ms-cosmos-is-query-plan-request" in request.headers
    return request.service == "cosmos" and (is_plan or "/docs" not in request.path)
