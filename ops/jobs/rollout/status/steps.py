"""The verdict on each step of the rollout, and on the rollout as a whole."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from ops.demi.orphans import HOW_TO_GET_TEXT_BACK
from ops.demi.rows import read_project_names
from ops.demi.stamps import FOLLOW_THE_APP
from ops.errors import Failed, Refused
from ops.jobs.backfill.order import Check, check_list_ids, check_parent_fields, describe_unlisted, unlisted_fields
from ops.jobs.rollout.definitions_folder import Catalog, read_folder
from ops.jobs.rollout.outcome import RolloutOutcome, StatusCounters, StepReport, StepState
from ops.jobs.rollout.planning import DefinitionPlan, WantedDefinitions
from ops.jobs.rollout.resets import ResetFiles, last_reset, progress_of
from ops.jobs.rollout.status.advice import Advice, Adviser
from ops.jobs.rollout.status.earlier_runs import EarlierRuns
from ops.jobs.rollout.status.lagging_rows import CAUSES, IndexLag, LagFinder
from ops.jobs.rollout.status.pipeline import Pipeline
from ops.jobs.rollout.status.poison import read_poison, repair_flags
from ops.model.search_definitions import uncopied_fields, unfilterable_fields
from ops.runs.run import Run

T = TypeVar("T")

STEPS = {
    "parent_fields": "The list of parent fields",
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


@dataclass(frozen=True)
class StepVerdict:
    state: StepState
    evidence: str
    advice: Advice | None = None  # without it, an open step leads back to `status`

    @property
    def is_open(self) -> bool:
        return self.state not in ("done", "operator")


class StatusCheck:
    def __init__(self, run: Run, outcome: RolloutOutcome, folder: Path | None, flags: list[str]) -> None:
        """`flags` are passed on to the rollout commands that this suggests."""
        self._run = run
        self._outcome = outcome
        self._folder = folder
        self._flags = flags
        self._fields = run.target.settings.parent_fields
        self._earlier = EarlierRuns(run)
        self._advise = Adviser(self._earlier, flags, has_folder=folder is not None)
        self._counters = outcome.counters = StatusCounters.unknown()
        self._verdicts: dict[str, StepVerdict] = {}
        self._fields_check: Check | None = None
        self._skips_order_checks = False
        self._differences: list[str] | None = None  # None until the folder has been compared with the service
        self.read_errors: list[str] = []

    def judge(self) -> None:
        self._outcome.complete = False
        self._judge("list_ids", self._list_ids)
        pipeline = self._attempt(lambda: Pipeline(self._run), "index", "data_source", "indexer")
        if pipeline:
            self._judge("index", lambda: self._index(pipeline))
            self._judge("data_source", lambda: self._data_source(pipeline))
            self._withdraw_useless_apply(pipeline)
            self._compare_with_folder(pipeline)
        lag = self._attempt(lambda: self._measure_lag(pipeline), "backfill", "indexer")
        self._judge("parent_fields", lambda: self._parent_fields(pipeline, lag))
        if lag:
            self._judge("backfill", lambda: self._backfill(lag))
        if lag and pipeline:
            self._judge("indexer", lambda: self._indexer(lag, pipeline))
        self._judge("pending", self._pending)
        self._attempt(self._judge_queues, "queue", "poison")
        self._conclude()

    @property
    def drift(self) -> int | None:
        """The owed steps and the differences from the folder. None if there are none, but something wasn't seen."""
        states = [verdict.state for verdict in self._verdicts.values()]
        found = states.count("owed") + len(self._differences or ())
        return found or (None if "unknown" in states or self._differences is None else 0)

    def _attempt(self, read: Callable[[], T], *steps: str) -> T | None:
        """Return what `read` gives. If it can't read, these steps become unknown and the run goes on."""
        try:
            return read()
        except (Failed, Refused) as error:
            self.read_errors.append(str(error))
            self._verdicts = dict.fromkeys(steps, StepVerdict("unknown", str(error))) | self._verdicts
            return None

    def _judge(self, step: str, judge: Callable[[], StepVerdict | None]) -> None:
        if verdict := self._attempt(judge, step):
            self._verdicts[step] = verdict

    def _parent_fields(self, pipeline: Pipeline | None, lag: IndexLag | None) -> StepVerdict | None:
        """Whether this run has the app's list and version. None at version 1, while nothing speaks against it."""
        self._fields_check = check = check_parent_fields(self._run)
        if lag and lag.ahead:
            fault = f"{lag.ahead:,} index rows have a higher version than {self._fields.version}. {FOLLOW_THE_APP}"
        elif pipeline and (unlisted := self._unlisted_fields(pipeline)):
            fault = describe_unlisted(unlisted)
        elif check and not check.passed:
            fault = check.finding
        else:
            return StepVerdict("done", check.finding) if check else None
        return StepVerdict("owed", fault, Advice(f"{fault} Then run status again."))

    def _unlisted_fields(self, pipeline: Pipeline) -> list[str]:
        live = unlisted_fields(self._run, pipeline.index)
        if self._fields.version == 1:  # no list is claimed, so a field that something fills may be the chunk's own
            return [name for name in live if not self._run.services.index("chunks").count(f"{name} ne null")]
        filed = self._catalog["indexes"].get(pipeline.name) if self._catalog else None
        return live or unlisted_fields(self._run, filed)

    def _list_ids(self) -> StepVerdict:
        check = check_list_ids(self._run)
        if check.passed:
            return StepVerdict("done", check.finding)
        if self._earlier.list_ids_read_another_eagle():
            cause = (
                "The last list-ids found most of the stored documents unknown to its Eagle. "
                "Set EAGLE_API_BASE to the Eagle that this database was seeded from."
            )
            advice = Advice(f"{cause} Then make this dry run.", "list_ids")
            return StepVerdict("owed", f"{check.finding} {cause}", advice)
        if self._earlier.list_ids_has_finished():
            self._skips_order_checks = True  # its other checks are steps that come before it
            evidence = f"{check.finding} But list-ids has run to the end, so Eagle has no ids for these."
            return StepVerdict("done", evidence)
        return StepVerdict("owed", check.finding, self._advise.list_ids())

    def _index(self, pipeline: Pipeline) -> StepVerdict:
        name = pipeline.name
        if pipeline.index is None:
            return StepVerdict("owed", f"There is no index named {name}.", self._advise.apply(pipeline))
        if missing := unfilterable_fields(self._fields, pipeline.index):
            evidence = f"The {name} index can't filter on {', '.join(missing)}."
            return StepVerdict("owed", evidence, self._advise.apply_when_idle(pipeline))
        return StepVerdict("done", f"The {name} index filters on {', '.join(self._fields.indexed)}.")

    def _data_source(self, pipeline: Pipeline) -> StepVerdict:
        if not (pipeline.indexer and pipeline.source):
            evidence = f"No indexer with a data source fills the {pipeline.name} index."
            return StepVerdict("owed", evidence, self._advise.apply(pipeline))
        if missing := uncopied_fields(self._fields.indexed, pipeline.source, pipeline.indexer):
            evidence = f"{pipeline.source['name']} doesn't select {', '.join(missing)}."
            return StepVerdict("owed", evidence, self._advise.apply_when_idle(pipeline))
        selects = f"{pipeline.source['name']} selects every parent field."
        indexer = pipeline.indexer["name"]
        files = ResetFiles(self._run)
        recorded = files.all().get(indexer)
        reset = last_reset(indexer, pipeline.source, pipeline.history, recorded)
        if reset is None:
            return StepVerdict("done", f"{selects} No reset is on record.")
        now = progress_of(reset, pipeline.history)
        files.keep_up(recorded, now)
        evidence = f"{selects} {now.evidence}"
        if now.is_under_way and (now.run or pipeline.is_scheduled):
            note = "The definitions are in place, so the app may be deployed. Wait for the indexer's run."
            return StepVerdict("waiting", evidence, Advice(note, "rollout", ("watch", "--only", indexer)))
        if now.needs_reset:
            return StepVerdict("owed", evidence, self._advise.apply_when_idle(pipeline))
        return StepVerdict("done", evidence)

    @cached_property
    def _catalog(self) -> Catalog | None:
        """The folder's definitions, if there is a folder and it can be read."""
        try:
            return read_folder(self._folder) if self._folder else None
        except (Failed, Refused) as error:
            self._run.call_attention(f"The definitions weren't compared with the folder. {error}")
            return None

    def _withdraw_useless_apply(self, pipeline: Pipeline) -> None:
        """Take back the advice to apply a folder that lacks the parent fields too."""
        if self._catalog is None:
            return
        owed = [step for step in ("index", "data_source") if self._verdicts[step].state == "owed"]
        if owed and (lacking := pipeline.lacking_after(self._catalog)):
            cause = f"The definitions in {self._folder} lack {', '.join(lacking)}, so applying them wouldn't help."
            update = Advice(f"{cause} Bring that folder up to date, and run status again. Don't deploy the app yet.")
            for step in owed:
                self._verdicts[step] = StepVerdict("owed", f"{self._verdicts[step].evidence} {cause}", update)
            self._run.warn(cause)

    def _compare_with_folder(self, pipeline: Pipeline) -> None:
        """Find what a dry apply of the whole folder would."""
        if self._catalog is None:
            return
        try:
            plan = DefinitionPlan(self._run, WantedDefinitions(self._catalog, (), replace_sign_in=False, sign_in=None))
        except (Failed, Refused) as error:
            self.read_errors.append(str(error))
            self._run.call_attention(f"The definitions weren't compared with the folder. {error}")
            return
        differing = [f"the {put.title}" for put in plan.differing]
        overdue = [name for name in plan.overdue if name != (pipeline.indexer or {}).get("name")]  # that is step 2
        self._differences = differing + overdue
        if differing:
            self._run.call_attention(f"The definitions folder differs from {', '.join(differing)}.")
        if overdue:
            self._run.call_attention(f"A reset is owed for {', '.join(overdue)}.")

    def _measure_lag(self, pipeline: Pipeline | None) -> IndexLag:
        mark = pipeline.history.mark if pipeline else None
        lag = LagFinder(self._run, mark).measure()
        self._counters.index_rows = lag.rows
        self._counters.unstamped_in_index = lag.unstamped
        if mark is not None:
            self._counters.stranded = lag.causes["stranded"]
            self._counters.missing_from_index = lag.causes["missing"]
        self._outcome.callers_see = lag.callers_see
        self._outcome.project_names = read_project_names(self._run)
        self._outcome.projects = dict(lag.projects)
        self._outcome.causes = {CAUSES[cause]: count for cause, count in lag.causes.items()}
        self._outcome.is_sample = lag.is_sample
        if count := lag.causes["documentless"]:
            self._run.warn(
                f"{lag.counted(count)} chunks have no document, so nothing can stamp them. They are listed in "
                "findings.csv. Once someone deletes them from Cosmos, a backfill purges their index rows."
            )
        if count := lag.causes["last_copy"]:
            self._run.warn(
                f"{lag.counted(count)} index rows are the last copy of text that Cosmos has lost, so a backfill keeps "
                f"them. They are listed in findings.csv. {HOW_TO_GET_TEXT_BACK}"
            )
        return lag

    def _backfill(self, lag: IndexLag) -> StepVerdict:
        if not (lag.causes["unstamped"] or lag.causes["orphan"]):
            evidence = "No index row leads to an unstamped chunk that has a document, or to a deleted one."
            return StepVerdict("done", evidence)
        evidence = (
            f"{lag.counted(lag.causes['unstamped'])} chunks aren't stamped in Cosmos, "
            f"and {lag.causes['orphan']:,} index rows were found whose chunk is gone."
        )
        return StepVerdict("owed", evidence, self._stamp(force=lag.causes["stranded"] > 0))

    def _indexer(self, lag: IndexLag, pipeline: Pipeline) -> StepVerdict:
        if trouble := pipeline.trouble():
            if pipeline.has_doubtful_sign_in:
                return StepVerdict("owed", trouble, self._advise.apply(pipeline, trouble))
            return StepVerdict("owed", trouble, Advice(f"{trouble} Mend that, and look again.", "rollout", ("status",)))
        if missing := lag.causes["missing"]:
            evidence = f"{lag.counted(missing)} chunks aren't in the index, although the indexer has passed them."
            purpose = "Reset the indexer, so that it pulls every chunk again."
            return StepVerdict("owed", evidence, self._advise.apply_when_idle(pipeline, purpose, reset=True))
        if stranded := lag.causes["stranded"]:
            evidence = (
                f"Stranded chunks: {lag.counted(stranded)}. They are right in Cosmos, null in the index, and behind "
                "the indexer's high-water mark. A reset or backfill --force mends them, once steps 1 and 2 are done."
            )
            return StepVerdict("owed", evidence, self._stamp(force=True))
        mark = pipeline.history.mark
        if mark is None:
            state: StepState = "unknown" if pipeline.history.last_ended else "waiting"
            return StepVerdict(state, "The indexer's history doesn't show how far it has pulled.")
        backlog = self._run.services.container("chunks").count("c._ts > @mark", {"@mark": int(mark)})
        self._counters.not_pulled_yet = backlog
        if lag.causes["awaiting"] or backlog > lag.rows * ROUTINE_BACKLOG:
            return StepVerdict("waiting", f"{backlog:,} chunks have changed since the indexer's last run.")
        if any(self._verdicts[step].is_open for step in ("index", "data_source", "backfill")):
            return StepVerdict("waiting", "It follows steps 1 to 3.")
        return StepVerdict("done", f"No value was found stranded, and {backlog:,} chunks await the indexer's next run.")

    def _pending(self) -> StepVerdict:
        count = self._run.services.container("documents").count("c.parentFieldsPending = true")
        self._counters.pending = count
        if not count:
            return StepVerdict("done", "No document is flagged parentFieldsPending.")
        repair = Advice("Re-stamp the flagged documents.", "backfill", ("--live", "--pending"))
        return StepVerdict("owed", f"Documents flagged parentFieldsPending: {count:,}.", repair)

    def _judge_queues(self) -> None:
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
            self._verdicts["queue"] = StepVerdict("operator", f"{why} {deploy}")
            return
        self._counters.poison_total = poison.total
        self._counters.poison_owed = len(poison.owed)
        self._verdicts["queue"] = StepVerdict("done", f"The queue {name}-poison exists.")
        repairs = dict.fromkeys(map(repair_flags, poison.owed))
        self._outcome.poison_repairs = [self._run.command("backfill", *flags) for flags in repairs]
        evidence = f"Messages: {poison.total:,}. Seen: {poison.seen}. Of those, still owed: {len(poison.owed)}."
        if unseen := poison.total - poison.seen:
            evidence += (
                f" The other {unseen:,} may be owed too, but a peek shows only the first. "
                "Delete those that aren't owed, to see the rest."
            )
        repair = (
            Advice("Re-stamp what the app gave up on.", "backfill", repair_flags(*poison.owed)) if repairs else None
        )
        self._verdicts["poison"] = StepVerdict("owed" if repair else "unknown" if unseen else "done", evidence, repair)

    def _stamp(self, *, force: bool) -> Advice:
        return self._advise.backfill(self._fields_check, force=force, skip_order_checks=self._skips_order_checks)

    def _conclude(self) -> None:
        run = self._run
        verdicts = {step: self._verdicts[step] for step in STEPS if step in self._verdicts}
        still_open = {step: verdict for step, verdict in verdicts.items() if verdict.is_open}
        self._outcome.steps = [
            StepReport(step=step, name=STEPS[step], state=each.state, evidence=each.evidence)
            for step, each in verdicts.items()
        ]
        for each in self._outcome.steps:
            run.log.info(f"{each.name}: {each.state}. {each.evidence}")
        self._outcome.complete = not still_open
        self._counters.request_charge = round(run.services.meter.request_charge, 1)
        callers = f"Callers see: {self._outcome.callers_see or 'unknown'}."
        if not still_open:
            if self._outcome.callers_see == "partially applied":
                callers = "Searches that cover chunks without a document still say “partially applied”."
            run.result.headline = f"The rollout is complete. {callers}"
            if self._differences:
                run.suggest("See how the service differs from the folder.", "rollout", "apply", *self._flags)
            elif verdicts["queue"].state == "operator":
                run.suggest(f"Step 5 is yours, unless it is already deployed. {verdicts['queue'].evidence}")
            return
        listed = ", ".join(f"{STEPS[step]} ({verdict.state})" for step, verdict in still_open.items())
        run.call_attention(f"Steps that aren't done: {listed}.")
        # A repair needn't wait for the indexer, which will have to follow it anyway.
        step, first = min(still_open.items(), key=lambda pair: pair[1].state == "waiting" and not pair[1].advice)
        run.result.headline = f"The rollout isn't complete. It stands at “{STEPS[step]}” ({first.state}). {callers}"
        wait = "Let the indexer run, as it does every five minutes" if first.state == "waiting" else "Mend that"
        advice = first.advice or Advice(f"{first.evidence} {wait}, and look again.", "rollout", ("status",))
        passed_on = self._flags if advice.arguments == ("status",) else []
        run.suggest(advice.note, advice.job, *advice.arguments, *passed_on)
