"""Judging each step of the rollout. An open step says what it needs, and the Adviser turns that into a command."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

from ops.clients.queue import Contents
from ops.demi.definitions_folder import Catalog, read_folder
from ops.demi.indexers import Indexer, read_indexer
from ops.demi.order_checks import check_list_ids, check_parent_fields, describe_unlisted, unlisted_fields
from ops.demi.pipeline import ChunksPipeline, uses_another_identity
from ops.demi.poison_queue import judge_messages, poison_queue_name
from ops.demi.rows import FLAGGED
from ops.demi.stamps import PARENT_FIELDS_ADVICE
from ops.errors import Failed, Refused
from ops.jobs.rollout.outcome import RolloutOutcome, StatusCounters, StepState
from ops.jobs.rollout.planning import DefinitionPlan, WantedDefinitions
from ops.jobs.rollout.resets import ResetFiles, last_reset, progress_of
from ops.jobs.rollout.status.earlier_runs import EarlierRuns
from ops.jobs.rollout.status.lagging_rows import IndexLag, LagFinder, report_lag
from ops.model.rows import Row
from ops.model.search_definitions import uncopied_fields, unfilterable_fields
from ops.runs.id_file import checked_id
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
ROUTINE_BACKLOG = 0.01  # as a share of the chunks. The app writes all day, so the indexer is always a little behind

SetupNeed = Literal["parent_fields", "other_eagle", "newer_folder"]
JobNeed = Literal["list_ids", "backfill", "forced_backfill", "pending", "poison"]
IndexerNeed = Literal["definitions", "reset", "sign_in", "watch"]


@dataclass(frozen=True)
class StepStatus:
    state: StepState
    evidence: str
    needs: SetupNeed | JobNeed | IndexerNeed | None = None  # None if the only advice is to run status again

    @property
    def is_open(self) -> bool:
        return self.state not in ("done", "operator")


class Survey:
    """Reads the environment and judges each step. Its public attributes are the facts that the advice depends on."""

    def __init__(self, run: Run, outcome: RolloutOutcome, folder: Path | None) -> None:
        self._run = run
        self._outcome = outcome
        self.earlier = EarlierRuns(run)
        self._fields = run.target.settings.parent_fields
        self._counters = outcome.counters = StatusCounters.unknown()
        self._steps: dict[str, StepStatus] = {}
        self.folder = folder
        self.folder_problem = ""  # why applying the folder wouldn't help
        self.differences: list[str] | None = None  # None until the folder has been compared with the live definitions
        self.source: Row | None = None  # the chunks' live data source
        self.indexer = Indexer(run.target.settings.search_index, "unread")
        self.skips_order_checks = False
        self.poisoned: list[str] = []  # the document of each poison message that still needs its re-stamp

    def judge_steps(self) -> dict[str, StepStatus]:
        self._judge("list_ids", self._list_ids)
        pipeline = self._attempt(self._read_pipeline, "index", "data_source", "indexer")
        if pipeline:
            self._judge("index", lambda: self._index(pipeline))
            self._judge("data_source", lambda: self._data_source(pipeline))
        if pipeline and (catalog := self._catalog):
            self._check_folder_has_parent_fields(pipeline, catalog)
            self._compare_with_folder(catalog)
        lag = self._attempt(self._measure_lag, "backfill", "indexer")
        self._judge("parent_fields", lambda: self._parent_fields(pipeline, lag))
        if lag:
            self._judge("backfill", lambda: self._backfill(lag))
        if lag and pipeline:
            self._judge("indexer", lambda: self._catch_up(lag))
        self._judge("pending", self._pending)
        self._attempt(self._judge_queues, "queue", "poison")
        self._counters.request_charge = round(self._run.services.meter.request_charge, 1)
        return {step: self._steps[step] for step in STEPS if step in self._steps}

    @property
    def drift(self) -> int | None:
        """The number of owed steps and differences from the folder. None if that is 0, but something is unknown."""
        states = [each.state for each in self._steps.values()]
        found = states.count("owed") + len(self.differences or ())
        return found or (None if "unknown" in states or self.differences is None else 0)

    @property
    def suspects_sign_in(self) -> bool:
        """Whether the indexer's last run failed, under another identity than DS_IDENTITY_ID names."""
        last = self.indexer.history.last_ended
        settings = self._run.target.settings
        return bool(last and last.failure and self.source and uses_another_identity(settings, self.source))

    def _attempt(self, read: Callable[[], T], *steps: str) -> T | None:
        """Return the result of `read`. If it fails, these steps become unknown and the run goes on."""
        try:
            return read()
        except (Failed, Refused) as error:
            self._run.missing_roles.add(error.missing_role)
            self._steps = dict.fromkeys(steps, StepStatus("unknown", str(error))) | self._steps
            return None

    def _judge(self, step: str, judge: Callable[[], StepStatus | None]) -> None:
        if status := self._attempt(judge, step):
            self._steps[step] = status

    def _read_pipeline(self) -> ChunksPipeline:
        pipeline = ChunksPipeline(self._run.services)
        self.source = pipeline.source
        self.indexer = read_indexer(self._run.services, "chunks")
        if self.indexer.error:
            raise self.indexer.error
        return pipeline

    def _parent_fields(self, pipeline: ChunksPipeline | None, lag: IndexLag | None) -> StepStatus | None:
        """Check that this run has the app's parent fields. At version 1, the step is shown only if it fails."""
        check = check_parent_fields(self._run)
        if lag and lag.ahead:
            fault = (
                f"{lag.ahead:,} index rows have a higher version than {self._fields.version}. {PARENT_FIELDS_ADVICE}"
            )
        elif pipeline and (unlisted := self._unlisted_fields(pipeline)):
            fault = describe_unlisted(unlisted)
        elif check and not check.passed:
            fault = check.finding
        else:
            return StepStatus("done", check.finding) if check else None
        return StepStatus("owed", fault, "parent_fields")

    def _unlisted_fields(self, pipeline: ChunksPipeline) -> list[str]:
        live = unlisted_fields(self._run, pipeline.index)
        if self._fields.version == 1:  # with the default list, a field that has values may be the chunk's own
            return [name for name in live if not self._run.services.index("chunks").count(f"{name} ne null")]
        in_folder = self._catalog["indexes"].get(pipeline.name) if self._catalog else None
        return live or unlisted_fields(self._run, in_folder)

    def _list_ids(self) -> StepStatus:
        check = check_list_ids(self._run)
        if check.passed:
            return StepStatus("done", check.finding)
        if self.earlier.list_ids_read_another_eagle():
            cause = "The Eagle that the last list-ids read didn't know most of the stored documents."
            return StepStatus("owed", f"{check.finding} {cause}", "other_eagle")
        if self.earlier.list_ids_has_finished():
            self.skips_order_checks = True  # safe, as the backfill's other order checks are earlier steps here
            return StepStatus("done", f"{check.finding} But list-ids has finished, so Eagle has no ids for these.")
        return StepStatus("owed", check.finding, "list_ids")

    def _index(self, pipeline: ChunksPipeline) -> StepStatus:
        name = pipeline.name
        if pipeline.index is None:
            return StepStatus("owed", f"There is no index named {name}.", "definitions")
        if missing := unfilterable_fields(self._fields, pipeline.index):
            return StepStatus("owed", f"The {name} index can't filter on {', '.join(missing)}.", "definitions")
        return StepStatus("done", f"The {name} index filters on {', '.join(self._fields.indexed)}.")

    def _data_source(self, pipeline: ChunksPipeline) -> StepStatus:
        source = pipeline.source
        if not (pipeline.indexer and source):
            return StepStatus("owed", f"No indexer with a data source fills the {pipeline.name} index.", "definitions")
        if missing := uncopied_fields(self._fields.indexed, source, pipeline.indexer):
            return StepStatus("owed", f"{source['name']} doesn't select {', '.join(missing)}.", "definitions")
        selects = f"{source['name']} selects every parent field."
        indexer = self.indexer
        files = ResetFiles(self._run)
        recorded = files.all().get(indexer.name)
        reset = last_reset(indexer.name, source, indexer.history, recorded)
        if reset is None:
            return StepStatus("done", f"{selects} No reset is on record.")
        now = progress_of(reset, indexer.history)
        files.update(recorded, now)
        evidence = f"{selects} {now.evidence}"
        if now.is_under_way and (now.run or indexer.health not in ("disabled", "no_schedule")):
            return StepStatus("waiting", evidence, None if indexer.health == "hung" else "watch")
        return StepStatus("owed", evidence, "definitions") if now.needs_reset else StepStatus("done", evidence)

    @cached_property
    def _catalog(self) -> Catalog | None:
        """The folder's definitions, if there is a folder and it can be read."""
        try:
            return read_folder(self.folder) if self.folder else None
        except (Failed, Refused) as error:
            self._run.call_attention(f"The definitions weren't compared with the folder. {error}")
            return None

    def _check_folder_has_parent_fields(self, pipeline: ChunksPipeline, catalog: Catalog) -> None:
        """If steps 1 or 2 are owed and the folder lacks the parent fields too, they need a newer folder first."""
        owed = [step for step in ("index", "data_source") if self._steps[step].state == "owed"]
        if owed and (missing := ", ".join(pipeline.missing_parent_fields(catalog))):
            self.folder_problem = f"The definitions in {self.folder} lack {missing}, so applying them wouldn't help."
            for step in owed:
                evidence = f"{self._steps[step].evidence} {self.folder_problem}"
                self._steps[step] = StepStatus("owed", evidence, "newer_folder")
            self._run.warn(self.folder_problem)

    def _compare_with_folder(self, catalog: Catalog) -> None:
        """Find the differences and owed resets that a dry apply of the whole folder would show."""
        try:
            plan = DefinitionPlan(self._run, WantedDefinitions(catalog))
        except (Failed, Refused) as error:
            self._run.missing_roles.add(error.missing_role)
            self._run.call_attention(f"The definitions weren't compared with the folder. {error}")
            return
        differing = [f"the {put.title}" for put in plan.differing]
        overdue = [name for name in plan.overdue if name != self.indexer.name]  # the chunks' reset counts as step 2
        self.differences = differing + overdue
        if differing:
            self._run.call_attention(f"The definitions folder differs from {', '.join(differing)}.")
        if overdue:
            self._run.call_attention(f"A reset is owed for {', '.join(overdue)}.")

    def _measure_lag(self) -> IndexLag:
        lag = LagFinder(self._run, self.indexer).measure()
        self._counters.index_rows = lag.rows
        self._counters.unstamped_in_index = lag.unstamped
        if self.indexer.history.high_water_mark is not None:
            self._counters.stranded = lag.causes["stranded"]
        if self.indexer.due_through is not None:
            self._counters.missing_from_index = lag.causes["missing"]
        report_lag(self._run, lag, self._outcome)
        return lag

    def _backfill(self, lag: IndexLag) -> StepStatus:
        if not (lag.causes["unstamped"] or lag.causes["orphan"]):
            return StepStatus("done", "No index row was found that a backfill would stamp or delete.")
        evidence = (
            f"{lag.counted('unstamped')} chunks aren't stamped in Cosmos, "
            f"and {lag.causes['orphan']:,} rows in the chunks index have no chunk in Cosmos (orphans)."
        )
        return StepStatus("owed", evidence, "forced_backfill" if lag.causes["stranded"] else "backfill")

    def _catch_up(self, lag: IndexLag) -> StepStatus:
        if self.indexer.definition and (problem := self.indexer.problem):  # a missing indexer counts as step 2
            return StepStatus("owed", problem, "sign_in" if self.suspects_sign_in else None)
        if lag.causes["missing"]:
            evidence = f"{lag.counted('missing')} chunks behind the indexer's high-water mark aren't in the index."
            return StepStatus("owed", evidence, "reset")
        if lag.causes["stranded"]:
            evidence = (
                f"Stranded chunks: {lag.counted('stranded')}. They are right in Cosmos, null in the index, and behind "
                "the indexer's high-water mark. A reset or backfill --force fixes them, once steps 1 and 2 are done."
            )
            return StepStatus("owed", evidence, "forced_backfill")
        history = self.indexer.history
        if history.high_water_mark is None:
            state: StepState = "unknown" if history.last_ended else "waiting"
            return StepStatus(state, "The indexer's history has no high-water mark, to show how far it has pulled.")
        backlog = self._run.services.container("chunks").count("c._ts > @ts", {"@ts": int(history.high_water_mark)})
        self._counters.not_pulled_yet = backlog
        if lag.causes["awaiting"] or backlog > lag.rows * ROUTINE_BACKLOG:
            return StepStatus("waiting", f"{backlog:,} chunks have changed since the indexer's last run.")
        if any(self._steps[step].is_open for step in ("index", "data_source", "backfill")):
            return StepStatus("waiting", "The indexer can catch up only after steps 1 to 3.")
        return StepStatus("done", f"No value was found stranded, and {backlog:,} chunks await the indexer's next run.")

    def _pending(self) -> StepStatus:
        count = self._counters.pending = self._run.services.container("documents").count(FLAGGED)
        if count:
            return StepStatus("owed", f"Documents flagged parentFieldsPending: {count:,}.", "pending")
        return StepStatus("done", "No document is flagged parentFieldsPending.")

    def _judge_queues(self) -> None:
        settings = self._run.target.settings
        name = poison_queue_name(settings)
        has_storage = settings.azurewebjobsstorage__accountname or settings.azurewebjobsstorage
        is_set_up = has_storage or settings.chunk_restamp_queue
        if is_set_up and (contents := self._run.services.queue(name).peek()):
            self._steps["poison"] = self._poison(name, contents)
            self._steps["queue"] = StepStatus("done", f"The queue {name} exists.")
            return
        unset = "AzureWebJobsStorage__accountName isn't set on this machine, so the poison queue wasn't read."
        why = f"There is no queue {name}." if is_set_up else unset
        deploy = (
            "Set chunkRestampQueue in the environment's .bicepparam and deploy the infrastructure, before the code "
            "that sends to the queue. Until then, the app flags documents, and backfill --pending clears them."
        )
        self._steps["queue"] = StepStatus("operator", f"{why} {deploy}")

    def _poison(self, queue: str, contents: Contents) -> StepStatus:
        messages = judge_messages(self._run.services, contents.first)
        self.poisoned = [id for id, state, _ in messages if state == "still owed"]
        repairs = {id: self._run.command("backfill", *repair_flags(id)) for id in self.poisoned}
        table = self._run.table("poison", f"Messages in {queue}", ["Document", "State", "Queued (UTC)", "Repair"])
        for id, state, queued_at in messages:
            table.add(id, state, f"{queued_at:%Y-%m-%d %H:%M}" if queued_at else None, repairs.get(id, ""))
        self._counters.poison_total = contents.total
        self._counters.poison_owed = len(self.poisoned)
        self._outcome.poison_repairs = list(dict.fromkeys(repairs.values()))
        evidence = f"Messages: {contents.total:,}. Seen: {len(messages)}. Of those, still owed: {len(self.poisoned)}."
        if unseen := contents.total - len(messages):
            evidence += (
                f" The other {unseen:,} may be owed too, but a peek shows only the first messages. "
                "Delete those that aren't owed, to see the rest."
            )
        if self.poisoned:
            return StepStatus("owed", evidence, "poison")
        return StepStatus("unknown" if unseen else "done", evidence)


def repair_flags(*document_ids: str) -> tuple[str, ...]:
    """Return the backfill flags that re-stamp these documents: the whole corpus, if --ids can't express one id."""
    with suppress(Refused):
        if all(checked_id(id, "ids") == id for id in document_ids):
            return "--live", "--ids", ",".join(dict.fromkeys(document_ids))
    return ("--live",)
