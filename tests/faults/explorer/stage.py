"""One sandbox that is used again and again, reached without sockets, on a clock that only moves when told to.

The jobs and the SDKs are the real ones. Each of their threads runs to its end as it is started, so that a run sends the
same requests in the same order every time.
"""

import math
import platform
import random
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import httpx
import requests
import time_machine
from tqdm import tqdm

from ops.runs import lock
from ops.sandbox import Corpus, Sandbox
from ops.sandbox.folder import Folder
from tests.app.demi import App, Decisions
from tests.app.sources import Eagle, Track
from tests.direct import exchange, partition_ranges_kept, respond, respond_to_httpx

BEGINNING_MS = 1_780_000_000_000
_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class Saved:
    databases: list
    track: list
    decisions: Decisions
    now_ms: int
    later_eagle: bool
    audit_events: list
    history: dict


class Stage:
    def __enter__(self):
        with ExitStack() as stack:
            parent = _MEMORY if _MEMORY.is_dir() else None
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="explorer-", dir=parent)))
            self.now_ms = BEGINNING_MS
            self._skew_s = 0
            self._traveller = stack.enter_context(time_machine.travel(BEGINNING_MS / 1000, tick=False))
            self.sandbox = stack.enter_context(Sandbox(self.folder / "sandbox", Corpus(12, 8), "empty"))
            stack.enter_context(partition_ranges_kept(self.sandbox))
            files = Folder(self.sandbox.folder).files
            self._databases = [
                stack.enter_context(closing(sqlite3.connect(path)))
                for path in (files.cosmos, files.search, files.eagle)
            ]
            self.home = self.folder / "nobodys"
            for patcher in self._patches():
                stack.enter_context(patcher)
            self._resources = stack.pop_all()
        self.sandbox.cosmos.clock = lambda: self.now_ms / 1000
        self.sandbox.cosmos.lagging_replica = True
        self.sandbox.eagle.cache_s = 60
        self.app = App(self.sandbox)
        self.eagle = Eagle(self.sandbox, self.app)
        self.track = Track(self.sandbox)
        self.variables = self.sandbox.variables | self.sandbox.audit_variables | {"ENVIRONMENT": "dev"}
        del self.variables["BOUNDARIES_DIR"]  # nothing else writes to the boundaries, so they are left out
        self.intercept = unwatched
        self.history = {}  # each run that has ended, by its folder's path
        names = {"cosmos": "COSMOS_ENDPOINT", "search": "SEARCH_ENDPOINT", "eagle": "EAGLE_API_BASE"}
        names["audit"] = "AUDIT_DCR_ENDPOINT"
        self._services = {urlsplit(self.variables[variable]).netloc: name for name, variable in names.items()}
        return self

    def __exit__(self, *exception):
        self._resources.close()

    def wait(self, seconds):
        self.now_ms += math.ceil(seconds * 1000)
        self._traveller.move_to(self.now_ms / 1000 + self._skew_s)

    def skew(self, seconds):
        """Set the jobs' clock this far ahead of everyone else's."""
        self._skew_s = seconds
        self.wait(0)

    def new_home(self):
        """Return the folder of a machine that nobody has used."""
        return next(home for number in count(1) if not (home := self.folder / f"other-{number}").exists())

    def new_file(self, name, content):
        """Write an operator's input, such as a rule or a keep file, and return its path."""
        home = self.new_home()
        home.mkdir()
        (home / name).write_text(content)
        return str(home / name)

    def sit_at(self, home):
        """Put the job that runs next on this folder's machine, which has its own name and its own locks."""
        self.home = home
        home.mkdir(parents=True, exist_ok=True)
        lock.LOCKS = home / "locks"

    def save(self):
        copies = [self._resources.enter_context(closing(sqlite3.connect(":memory:"))) for _ in self._databases]
        for database, copy in zip(self._databases, copies, strict=True):
            database.backup(copy)
        later_eagle = self.sandbox.eagle.hides_documents_of_hidden_projects
        events = list(self.sandbox.audit.events)
        decisions = deepcopy(self.app.decisions)
        return Saved(copies, self.track.records(), decisions, self.now_ms, later_eagle, events, dict(self.history))

    def rewind(self, saved):
        for database, copy in zip(self._databases, saved.databases, strict=True):
            copy.backup(database)
        self.track.replace(saved.track)
        self.app.decisions = deepcopy(saved.decisions)
        self.sandbox.eagle.hides_documents_of_hidden_projects = saved.later_eagle
        self.sandbox.eagle.empty_cache()
        self.sandbox.audit.events = list(saved.audit_events)
        self.sandbox.cosmos.lagging_replica = True
        self.history = dict(saved.history)
        self.now_ms = saved.now_ms
        self.skew(0)
        random.seed(0)  # of the retries' jitter

    def _patches(self):
        begin_client = httpx.Client.__init__
        transport = httpx.MockTransport(partial(respond_to_httpx, self._answer))

        def begin_routed_client(client, **options):
            routed = {"transport": transport, "mounts": None, "trust_env": False}
            begin_client(client, **options | routed)

        return [
            patch.object(httpx.Client, "__init__", begin_routed_client),
            patch.object(requests.Session, "request", staticmethod(partial(respond, self._answer))),
            patch.object(ThreadPoolExecutor, "submit", _run_at_once),
            patch.object(threading.Thread, "start", lambda thread: thread.run()),
            patch.object(threading.Thread, "join", lambda thread, timeout=None: None),
            patch.object(platform, "node", lambda: machine_of(self.home)),
            patch.object(lock, "LOCKS", self.folder / "locks"),
            patch.object(tqdm, "monitor_interval", 0),  # its thread never ends
            patch.object(time, "monotonic", lambda: (self.now_ms - BEGINNING_MS) / 1000),
            patch.object(time, "sleep", self.wait),
        ]

    def _answer(self, method, url, headers, body):
        service = self._services[urlsplit(url).netloc]
        forward = getattr(self.sandbox, service).handle
        return exchange(service, lambda request: self.intercept(request, forward), method, url, headers, body)


def machine_of(home):
    return f"{home.name}-devbox"


def unwatched(request, forward):
    return forward(request)


def _run_at_once(pool, work, /, *arguments, **options):
    future = Future()
    try:
        future.set_result(work(*arguments, **options))
    except Exception as error:
        future.set_exception(error)
    return future
