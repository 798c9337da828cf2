"""The state file, from which a corpus walk resumes."""

from __future__ import annotations

import hashlib
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from pydantic.alias_generators import to_camel

from ops.clients.decoding import read_json
from ops.errors import OpsError
from ops.jobs.backfill.listing import ListedDocuments, label
from ops.jobs.backfill.parameters import BackfillParameters
from ops.model.naming import plural
from ops.model.rows import ABSENT, timestamp
from ops.model.values import to_timestamp
from ops.runs.files import replace_file
from ops.runs.run import Run

FORMAT = 1
MAX_AGE = timedelta(days=3)
DEFAULT_PATH = Path("backfill-chunk-parent-fields.state.json")


class State(BaseModel):
    """The state file's content. A file from the Node script has only the last three keys."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    format: int | None = None
    target: str | None = None
    parent_fields_version: int | None = None
    added_parent_fields: tuple[str, ...] = ()
    force: bool | None = None
    finished: bool = False
    digests: dict[str, str] = {}  # of the ids in each finished partition
    walked: dict[str, NonNegativeInt]
    expected: NonNegativeInt | None = None
    expected_at: str | None = None


class Checkpoints:
    def __init__(self, run: Run, parameters: BackfillParameters, listing: ListedDocuments) -> None:
        self.path = parameters.state or DEFAULT_PATH.absolute()
        self._run = run
        self._parameters = parameters
        self._listing = listing
        self._lock = threading.Lock()
        self._renames_old_file = False
        earlier = self._resumable() or State(walked={})
        self.resumed = {each for each, ids in listing.ids.items() if _covers(earlier, label(each), ids)}
        finished = set(map(label, self.resumed))
        has_total = earlier.expected is not None
        self.state = State(
            format=FORMAT,
            target=run.target.key,
            parent_fields_version=run.target.settings.parent_fields.version,
            added_parent_fields=run.target.settings.parent_fields.added,
            force=parameters.force,
            digests={name: digest for name, digest in earlier.digests.items() if name in finished},
            walked={name: count for name, count in earlier.walked.items() if name in finished},
            expected=earlier.expected if has_total else listing.counted,
            expected_at=earlier.expected_at if has_total else timestamp(run.result.started_at),
        )
        self.checkpointed = sum(self.state.walked.values())

    @property
    def resume_warning(self) -> str:
        skipped = f"{plural(self.checkpointed, 'document')} in {plural(len(self.resumed), 'partition')}"
        return (
            f"This run resumes the walk that began at {self.state.expected_at}. It skips the {skipped} that were "
            "finished then, and doesn't look for their orphans."
        )

    def begin(self) -> None:
        if self._renames_old_file:
            self.path.replace(self.path.with_name(f"{self.path.name}.{self._run.result.started_at:%Y%m%dT%H%M%S}.old"))
        self._save()

    def record(self, partition: str, ids: set[str]) -> None:
        with self._lock:
            self.state.walked[partition] = len(ids)
            self.state.digests[partition] = _digest(ids)
            self._save()

    def finish(self) -> None:
        """Record that the walk has finished, so that the next run starts from the beginning."""
        self.state.finished = True
        self._save()

    def _save(self) -> None:
        replace_file(self.path, self.state.model_dump_json(by_alias=True, indent=2).encode())

    def _resumable(self) -> State | None:
        if not self.path.exists():
            return None
        try:
            state = State.model_validate(read_json(self.path))
        except (OpsError, ValidationError):
            return self._start_over("can't be read as a state file")
        if state.finished:
            return None
        objection = self._objection_to_our_file(state) if state.target else self._objection_to_node_file(state)
        objection = objection or self._objection_to_age(state)
        return self._start_over(objection) if objection else state

    def _objection_to_age(self, state: State) -> str | None:
        began = to_timestamp(state.expected_at) or timestamp(datetime.fromtimestamp(self.path.stat().st_mtime, UTC))
        if began < timestamp(self._run.result.started_at - MAX_AGE):
            return f"is of a walk that began at {began}, over {MAX_AGE.days} days ago"
        return None

    def _objection_to_our_file(self, state: State) -> str | None:
        if state.format != FORMAT:
            return f"has format {state.format}, and this demi-ops reads format {FORMAT}"
        if state.target != self._run.target.key:
            return f"was written for another database ({state.target})"
        fields = self._run.target.settings.parent_fields
        if state.parent_fields_version != fields.version:
            return f"was written for version {state.parent_fields_version} of the parent fields"
        if state.added_parent_fields != fields.added:
            return "was written for another list of parent fields"
        if state.force != self._parameters.force:
            return f"was written by a walk {'with' if state.force else 'without'} force"
        return None

    def _objection_to_node_file(self, state: State) -> str | None:
        if not self._parameters.state:
            return "doesn't name its database. To resume from it, give it with --state"
        if self._run.target.settings.parent_fields.version > 1:
            return "doesn't say which version of the parent fields its walk stamped"
        if self._parameters.force:
            return "doesn't say that its walk was forced"
        if all(label(each) in state.walked for each in self._listing.ids if each not in (ABSENT, "")):
            return "records a walk that reached its end"
        return None

    def _start_over(self, objection: str) -> State | None:
        self._renames_old_file = True
        kept = ", and keeps that file under a name ending in .old" if self._parameters.live else ""
        self._run.warn(f"{self.path} {objection}. This walk starts from the beginning{kept}.")
        return None


def _covers(state: State, partition: str, ids: set[str]) -> bool:
    """Say whether the partition was finished with the documents that it has now. Some files record only a count."""
    digest = _digest(ids)
    return state.walked.get(partition) == len(ids) and state.digests.get(partition, digest) == digest


def _digest(ids: set[str]) -> str:
    return hashlib.blake2b(ascii(sorted(ids)).encode(), digest_size=8).hexdigest()
