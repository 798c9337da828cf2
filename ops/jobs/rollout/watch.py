"""`rollout watch`: wait for the indexer run that follows each reset, and judge how it ended."""

from __future__ import annotations

import time
from collections.abc import Iterator

from ops.demi.pipeline import uses_another_identity
from ops.errors import Refused
from ops.jobs.rollout.action import Action
from ops.jobs.rollout.resets import Reset, ResetFiles, ResetProgress, last_reset, progress_of
from ops.runs.parameters import did_you_mean
from ops.runs.run import Run

GIVE_UP_S = 80 * 60.0
FIRST_POLL_S = 0.05
SLOWEST_POLL_S = 30.0
MAY_DEPLOY = "The definitions are in place, so the app may be deployed. "
REPLACE_THE_SIGN_IN = (
    "The indexer may have failed to sign in to Cosmos. If so, check DS_SUB, DS_RG and DS_IDENTITY_ID (the search "
    "service's identity, not this machine's), and review this dry run. If not, fix the cause and apply again."
)


def polls(run: Run, limit_s: float) -> Iterator[None]:
    """Yield at once, and then after each pause, doubling the pause, until `limit_s` has passed."""
    deadline = time.monotonic() + limit_s
    pause_s = FIRST_POLL_S
    yield
    while (left_s := deadline - time.monotonic()) > 0:
        run.stop.sleep(min(pause_s, left_s))
        pause_s = min(pause_s * 2, SLOWEST_POLL_S)
        yield


class WatchAction(Action):
    def prepare(self) -> None:
        self.run.services.search_connection()  # refuses when SEARCH_ENDPOINT isn't set
        self.resets: list[Reset] = []
        self.progresses: list[ResetProgress] = []  # one for each reset
        self.new_sign_ins: list[str] = []  # the data sources whose sign-in this run wrote
        self._suspect_sign_ins: set[str] = set()  # the data sources whose sign-in may be why an indexer failed

    def read(self) -> None:
        """Find each chosen indexer's latest reset. If no indexer is named, prefer the resets that are unfinished."""
        service = self.run.services.definitions
        recorded = ResetFiles(self.run).all()
        indexers = {each["name"]: each for each in service.indexers()}
        aliases = {name: {name, each["targetIndexName"], each["dataSourceName"]} for name, each in indexers.items()}
        known = {name for names in aliases.values() for name in names}
        asked = {*(self.parameters.only or ()), *(self.parameters.datasources or ())}
        if unknown := sorted(asked - known):
            raise Refused(f"No live indexer is named {unknown[0]}, or uses it. {did_you_mean(unknown[0], known)}")
        resets = []
        unfinished = []
        for name in (name for name, names in aliases.items() if not asked or names & asked):
            history = service.history(name)
            source = service.data_source(indexers[name]["dataSourceName"])
            if reset := last_reset(name, source, history, recorded.get(name)):
                resets.append(reset)
                if name in recorded or progress_of(reset, history).stage != "done":
                    unfinished.append(reset)
        if not resets:
            nothing = "There is no reset to watch, in this machine's state folder or in the indexers' history."
            raise Refused(nothing, self.run.command("rollout", "status"))
        self.resets = resets if asked else unfinished or resets

    def wait(self) -> None:
        if not self.resets:
            return
        deadline = time.monotonic() + (0 if self.parameters.no_wait else GIVE_UP_S)
        self.progresses = [self._follow(reset, deadline - time.monotonic()) for reset in self.resets]
        table = self.run.table("runs", "Runs that followed a reset", ["Indexer", "State", "Rows pulled", "Evidence"])
        for now in self.progresses:
            table.add(now.indexer, now.stage, now.run.processed if now.run else None, now.evidence)
        self._gate("reset_took", "Resets that are owed, or didn't take effect", "owed", "lost")
        self._gate("run_succeeded", "Indexer runs that failed", "failed")
        unfinished = "Indexer runs that hadn't ended when the wait did"
        if not (self.parameters.no_wait or self._gate("run_ended", unfinished, "starting", "running")):
            self.run.warn(f"Gave up waiting after {GIVE_UP_S / 60:.0f} minutes. The indexer goes on: run watch again.")
        self._find_suspect_sign_ins()

    def summarize(self) -> None:
        self.run.result.headline = " ".join(self.describe_runs())
        if self.run.result.status != "refused":
            self.suggest_after_the_runs()

    def describe_runs(self) -> list[str]:
        return [now.evidence for now in self.progresses if now.run or now.is_under_way]

    def suggest_after_the_runs(self, preface: str = "") -> bool:
        """Suggest the next command. Returns False if the job failed for a reason other than the indexers' runs."""
        if owed := [now.indexer for now in self.progresses if now.needs_reset]:
            self._suggest_another_reset(owed)
        elif any(now.is_under_way for now in self.progresses):
            self.run.suggest(f"{preface}Wait for the indexer's run.", "rollout", "watch")
        elif self.run.result.status == "passed":
            self.run.suggest(f"{preface}See which of the rollout's steps are left.", "rollout", "status")
        else:
            return False
        return True

    def _follow(self, reset: Reset, limit_s: float) -> ResetProgress:
        files = ResetFiles(self.run)
        recorded = files.all().get(reset.indexer)
        shown = 0
        with self.run.progress(f"Rows pulled by {reset.indexer}") as progress:
            for _ in polls(self.run, limit_s):
                now = progress_of(reset, self.run.services.definitions.history(reset.indexer))
                pulled = now.run.processed if now.run else shown
                progress.advance(pulled - shown)
                shown = pulled
                if not now.is_under_way:
                    break
        files.update(recorded, now)
        if now.needs_reset and reset.requested and not recorded:  # another machine's, which the history will soon drop
            files.save(reset)
        return now

    def _gate(self, name: str, measure: str, *stages: str) -> bool:
        found = [now.evidence for now in self.progresses if now.stage in stages]
        return self.run.gate(name, measure, len(found), remedy=" ".join(found))

    def _find_suspect_sign_ins(self) -> None:
        """Find the failed indexers' data sources whose sign-in is new, or isn't the one that DS_IDENTITY_ID names."""
        service = self.run.services.definitions
        settings = self.run.target.settings
        for name in (now.indexer for now in self.progresses if now.stage == "failed"):
            indexer = service.indexer(name)
            source = indexer and service.data_source(indexer["dataSourceName"])
            if source and (source["name"] in self.new_sign_ins or uses_another_identity(settings, source)):
                self._suspect_sign_ins.add(source["name"])

    def _suggest_another_reset(self, indexers: list[str]) -> None:
        folder = ["--definitions", self.parameters.definitions] if self.parameters.definitions else []
        again = ["apply", "--only", ",".join(indexers), *folder]
        if self._suspect_sign_ins:
            flags = ("--datasources", ",".join(sorted(self._suspect_sign_ins)), "--replace-sign-in")
            self.run.suggest(REPLACE_THE_SIGN_IN, "rollout", *again, *flags)
        else:
            note = "If an indexer's run failed, fix the cause. Then apply again, which repeats the reset."
            self.run.suggest(note, "rollout", *again, "--live")
