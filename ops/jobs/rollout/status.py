"""Where an environment stands on each step of the rollout, and the one command to run next. It only reads Azure."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ops.errors import Failed, Refused
from ops.jobs.backfill.order import check_order
from ops.jobs.rollout.findings import Finding, Next, State
from ops.jobs.rollout.pipeline import Pipeline
from ops.jobs.rollout.poison import read_poison
from ops.jobs.rollout.reviews import EarlierRuns
from ops.jobs.rollout.sign_in import REPLACE_THE_SIGN_IN
from ops.jobs.rollout.survey import CAUSES, Survey, Surveyor
from ops.runs.result import Result
from ops.runs.run import Run

T = TypeVar("T")

STEPS = {
    "list_ids": "0. List ids",
    "index": "1. Index",
    "data_source": "2. Data source and reset",
    "backfill": "3. Backfill",
    "indexer": "4. Indexer catch-up",
    "queue": "5. Re-stamp queue",
    "pending": "Repair: pending flags",
    "poison": "Repair: poison queue",
}
ROUTINE_BACKLOG = 0.01  # of the chunks. The app writes all day, so the indexer is always a little behind.
USUAL_QUEUE = "chunk-restamp"
_COUNTERS = (
    "indexRows",
    "unstampedInIndex",
    "stranded",
    "missingFromIndex",
    "notPulledYet",
    "pending",
    "poisonTotal",
    "poisonOwed",
)
_BEGIN_DRY = "Begin with this dry run, for a reviewer."
_GO_LIVE = "Its dry run has passed: once that is reviewed, go live."
_UNSCOPED = dict.fromkeys(("project", "ids", "exclude"))


class Status:
    def __init__(self, run: Run, folder: Path | None, flags: list[str]) -> None:
        """`flags` are passed on to the rollout commands that this suggests."""
        self._run, self._folder, self._flags = run, folder, flags
        self._earlier = EarlierRuns(run)
        self._counters = run.result.counters
        self._findings: dict[str, Finding] = {}
        self._backfill_flags: tuple[str, ...] = ()
        self.unreadable: list[str] = []

    def read(self) -> None:
        self._counters |= dict.fromkeys(_COUNTERS)
        self._run.result.details["complete"] = False
        self._judge("list_ids", self._list_ids)
        if pipeline := self._attempt(lambda: Pipeline(self._run), "index", "data_source", "indexer"):
            apply = self._apply(pipeline, "Apply the search definitions, before the app is deployed.")
            self._judge("index", lambda: pipeline.judge_index(apply))
            self._judge("data_source", lambda: pipeline.judge_data_source(apply))
            self._compare_with_folder(pipeline)
        mark = pipeline.history.mark if pipeline else None
        if survey := self._attempt(Surveyor(self._run, mark).survey, "backfill", "indexer"):
            self._record(survey, knows_the_mark=mark is not None)
            self._judge("backfill", lambda: self._backfill(survey))
            if pipeline:
                self._judge("indexer", lambda: self._indexer(survey, pipeline))
        self._judge("pending", self._pending)
        self._attempt(self._read_queue, "queue", "poison")
        self._conclude()

    def _attempt(self, read: Callable[[], T], *steps: str) -> T | None:
        """What can't be read makes these steps unknown, and doesn't end the run."""
        try:
            return read()
        except (Failed, Refused) as error:
            self.unreadable.append(str(error))
            self._findings = dict.fromkeys(steps, Finding("unknown", str(error))) | self._findings
            return None

    def _judge(self, step: str, judge: Callable[[], Finding]) -> None:
        if finding := self._attempt(judge, step):
            self._findings[step] = finding

    def _reviewed(self, purpose: str, job: str, *arguments: str, **parameters: Any) -> Next:
        """The dry run, until one has passed, and then the live run."""
        if self._earlier.clear_to_write(job, **parameters):
            return Next(f"{purpose} {_GO_LIVE}", job, (*arguments, "--live"))
        return Next(f"{purpose} {_BEGIN_DRY}", job, arguments)

    def _list_ids(self) -> Finding:
        check = check_order(self._run, "corpus")[0]
        if check.passed:
            return Finding("done", check.finding)
        last = self._earlier.last("list_ids", **_UNSCOPED)
        if last and _read_another_eagle(last):
            cause = (
                "The last list-ids found most of the stored documents unknown to its Eagle. "
                "Set EAGLE_API_BASE to the Eagle that this database was seeded from."
            )
            return Finding("owed", f"{check.finding} {cause}", Next(f"{cause} Then make this dry run.", "list_ids"))
        last = self._earlier.last("list_ids", live=True, **_UNSCOPED)
        if last and last.status == "passed" and not _read_another_eagle(last):
            self._backfill_flags = ("--skip-order-checks",)  # its other checks are steps 1 and 2, which come first
            return Finding("done", f"{check.finding} But list-ids has run to the end, so Eagle has no ids for these.")
        return Finding(
            "owed", check.finding, self._reviewed("Give the documents their List ids.", "list_ids", **_UNSCOPED)
        )

    def _apply(self, pipeline: Pipeline, purpose: str, *, reset: bool = False) -> Next:
        """The dry run of apply, until one has passed, and then the live run of its plan."""
        replace = pipeline.has_doubtful_sign_in
        forced = [pipeline.source["name"]] if pipeline.source and (reset or replace) else []
        parameters = {"action": "apply", "only": [pipeline.name], "datasources": forced, "replace_sign_in": replace}
        plan = self._earlier.reviewed_plan("rollout", **parameters)
        if plan and self._earlier.clear_to_write("rollout", **parameters):
            return Next(f"{purpose} {_GO_LIVE}", "rollout", ("apply", *self._flags, "--live", *plan))
        if self._folder is None:
            purpose += " First set SEARCH_DEFINITIONS_DIR to DEMI's azure/search folder."
        arguments = ["apply", "--only", pipeline.name, *self._flags, *(["--datasources", *forced] if forced else [])]
        if replace:
            return Next(f"{purpose} {REPLACE_THE_SIGN_IN}", "rollout", (*arguments, "--replace-sign-in"))
        return Next(f"{purpose} {_BEGIN_DRY}", "rollout", tuple(arguments))

    def _compare_with_folder(self, pipeline: Pipeline) -> None:
        folder = self._folder
        if folder is None:
            return
        owed = [step for step in ("index", "data_source") if self._findings[step].state == "owed"]
        try:
            if owed and (lacking := pipeline.lacking_after(folder)):
                cause = f"The definitions in {folder} lack {', '.join(lacking)}, so applying them wouldn't help."
                update = Next(f"{cause} Bring that folder up to date, and run status again. Don't deploy the app yet.")
                for step in owed:
                    self._findings[step] = Finding("owed", f"{self._findings[step].evidence} {cause}", update)
                self._run.warn(cause)
            elif not owed and (drifted := pipeline.drift(folder)):
                self._run.warn(f"{folder} differs from {', '.join(drifted)}. A dry run of apply shows how.")
        except (Failed, Refused) as error:
            self._run.warn(f"The definitions weren't compared with the folder. {error}")

    def _record(self, survey: Survey, *, knows_the_mark: bool) -> None:
        self._counters |= {"indexRows": survey.rows, "unstampedInIndex": survey.unstamped}
        if knows_the_mark:
            self._counters |= {"stranded": survey.causes["stranded"], "missingFromIndex": survey.causes["missing"]}
        causes = {CAUSES[cause]: count for cause, count in survey.causes.items()}
        self._run.result.details |= {"callers_see": survey.callers_see, "causes": causes, "is_sample": survey.is_sample}
        if count := survey.causes["documentless"]:
            self._run.warn(
                f"{survey.counted(count)} chunks have no document, so nothing can stamp them. They are listed in "
                "findings.csv. Once someone deletes them from Cosmos, a backfill purges their index rows."
            )

    def _backfill(self, survey: Survey) -> Finding:
        unstamped, orphans = survey.causes["unstamped"], survey.causes["orphan"]
        if not (unstamped or orphans):
            return Finding("done", "No index row leads to an unstamped chunk that has a document, or to a deleted one.")
        evidence = (
            f"{survey.counted(unstamped)} chunks aren't stamped in Cosmos, "
            f"and {orphans:,} index rows were found whose chunk is gone."
        )
        if survey.causes["stranded"]:
            return Finding("owed", evidence, self._forced_backfill())
        stamp = self._reviewed("Stamp the chunks.", "backfill", *self._backfill_flags, **_corpus_walk(force=False))
        return Finding("owed", evidence, stamp)

    def _forced_backfill(self) -> Next:
        purpose = (
            "Patch every chunk again, so that the indexer pulls the stranded values. "
            "A reset, by rollout apply --datasources, also mends them."
        )
        return self._reviewed(purpose, "backfill", "--force", *self._backfill_flags, **_corpus_walk(force=True))

    def _indexer(self, survey: Survey, pipeline: Pipeline) -> Finding:
        if trouble := pipeline.trouble():
            if pipeline.has_doubtful_sign_in:
                return Finding("owed", trouble, self._apply(pipeline, trouble))
            return Finding("owed", trouble, Next(f"{trouble} Mend that, and look again.", "rollout", ("status",)))
        if missing := survey.causes["missing"]:
            evidence = f"{survey.counted(missing)} chunks aren't in the index, although the indexer has passed them."
            pull = self._apply(pipeline, "Reset the indexer, so that it pulls every chunk again.", reset=True)
            return Finding("owed", evidence, pipeline.if_idle(pull))
        if stranded := survey.causes["stranded"]:
            evidence = (
                f"Stranded chunks: {survey.counted(stranded)}. They are right in Cosmos, null in the index, and behind "
                "the indexer's high-water mark. A reset or backfill --force mends them, once steps 1 and 2 are done."
            )
            return Finding("owed", evidence, self._forced_backfill())
        mark = pipeline.history.mark
        if mark is None:
            state: State = "unknown" if pipeline.history.last_ended else "waiting"
            return Finding(state, "The indexer's history doesn't show how far it has pulled.")
        backlog = self._run.services.container("chunks").count("c._ts > @mark", {"@mark": int(mark)})
        self._counters["notPulledYet"] = backlog
        if survey.causes["awaiting"] or backlog > survey.rows * ROUTINE_BACKLOG:
            return Finding("waiting", f"{backlog:,} chunks have changed since the indexer's last run.")
        if any(self._findings[step].is_open for step in ("index", "data_source", "backfill")):
            return Finding("waiting", "It follows steps 1 to 3.")
        return Finding("done", f"No value was found stranded, and {backlog:,} chunks await the indexer's next run.")

    def _pending(self) -> Finding:
        count = self._counters["pending"] = self._run.services.container("documents").count(
            "c.parentFieldsPending = true"
        )
        if not count:
            return Finding("done", "No document is flagged parentFieldsPending.")
        repair = Next("Re-stamp the flagged documents.", "backfill", ("--live", "--pending"))
        return Finding("owed", f"Documents flagged parentFieldsPending: {count:,}.", repair)

    def _read_queue(self) -> None:
        settings = self._run.target.settings
        has_storage = settings.azurewebjobsstorage__accountname or settings.azurewebjobsstorage
        name = settings.chunk_restamp_queue or (USUAL_QUEUE if has_storage else None)
        poison = read_poison(self._run, f"{name}-poison") if name else None
        if poison is None:
            unset = "AzureWebJobsStorage__accountName isn't set on this machine, so the poison queue wasn't read."
            why = f"There is no queue {name}-poison." if name else unset
            deploy = (
                "Set chunkRestampQueue in the environment's .bicepparam and deploy the infrastructure, before the code "
                "that sends to it. Until then, the app flags documents, and backfill --pending clears them."
            )
            self._findings["queue"] = Finding("operator", f"{why} {deploy}")
            return
        self._counters |= {"poisonTotal": poison.total, "poisonOwed": len(poison.repairs)}
        self._findings["queue"] = Finding("done", f"The queue {name}-poison exists.")
        repairs = list(dict.fromkeys(map(tuple, poison.repairs)))
        self._run.result.details["poison_repairs"] = [self._run.command("backfill", *flags) for flags in repairs]
        evidence = f"Messages: {poison.total:,}. Seen: {poison.seen}. Of those, still owed: {len(poison.repairs)}."
        if unseen := poison.total - poison.seen:
            evidence += (
                f" The other {unseen:,} may be owed too, but a peek shows only the first. "
                "Delete those that aren't owed, to see the rest."
            )
        repair = Next("Re-stamp what the app gave up on.", "backfill", repairs[0]) if repairs else None
        self._findings["poison"] = Finding("owed" if repair else "unknown" if unseen else "done", evidence, repair)

    def _conclude(self) -> None:
        result = self._run.result
        found = {step: self._findings[step] for step in STEPS if step in self._findings}
        still_open = {step: finding for step, finding in found.items() if finding.is_open}
        result.details["steps"] = [
            {"step": step, "name": STEPS[step], "state": each.state, "evidence": each.evidence}
            for step, each in found.items()
        ]
        for step, each in found.items():
            self._run.log.info(f"{STEPS[step]}: {each.state}. {each.evidence}")
        result.details["complete"] = not still_open
        self._counters["requestCharge"] = round(self._run.services.meter.request_charge, 1)
        callers = f"Callers see: {result.details.get('callers_see') or 'unknown'}."
        if not still_open:
            if self._counters["unstampedInIndex"]:
                callers = "Searches that cover chunks without a document still say “partially applied”."
            result.headline = f"The rollout is complete. {callers}"
            if found["queue"].state == "operator":
                self._run.suggest(f"Step 5 is yours, unless it is already deployed. {found['queue'].evidence}")
            return
        # A repair needn't wait for the indexer, which will have to follow it anyway.
        step, first = min(still_open.items(), key=lambda pair: pair[1].state == "waiting" and not pair[1].next)
        result.headline = f"The rollout isn't complete. It stands at “{STEPS[step]}” ({first.state}). {callers}"
        wait = "Let the indexer run, as it does every five minutes" if first.state == "waiting" else "Mend that"
        advice = first.next or Next(f"{first.evidence} {wait}, and look again.", "rollout", ("status",))
        passed_on = self._flags if advice.arguments == ("status",) else []
        self._run.suggest(advice.note, advice.job, *advice.arguments, *passed_on)


def _corpus_walk(*, force: bool) -> dict[str, Any]:
    return {"force": force, "pending": False, **_UNSCOPED}


def _read_another_eagle(list_ids: Result) -> bool:
    """Whether most of the stored documents were unknown to the Eagle that the run read."""
    return bool((list_ids.counters.get("unmatched") or 0) * 2 > (list_ids.counters.get("scanned") or 0))
