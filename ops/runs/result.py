"""result.json: everything that a report says about a run."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

FORMAT = 1

Status = Literal["running", "passed", "failed", "refused", "interrupted"]
Cell = str | int | float | bool | None


class Part(BaseModel):
    """A piece of a job's outcome. Its fields are camelCase in result.json."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Gate(BaseModel):
    name: str
    passed: bool
    count: int
    limit: int = 0
    measure: str = ""  # what was counted
    failure: str = ""  # the measure, the limit and the remedy, when it failed
    table: str | None = None  # the offending rows


class TableSummary(BaseModel):
    """A list that is whole in `<name>.csv`, beside result.json."""

    title: str
    columns: list[str]
    rows: int = 0
    sample: list[list[Cell]] = []


class Result(BaseModel):
    format: int = FORMAT
    job: str
    environment: str | None = None
    live: bool = False
    own_mode: str | None = None  # of a run that is neither live nor dry
    status: Status = "running"
    parameters: dict[str, Any] = {}
    gates: list[Gate] = []
    counters: dict[str, Any] = {}  # null is unknown, never zero

    target: str | None = None
    account: str | None = None
    database: str | None = None
    user: str | None = None
    host: str | None = None
    version: str | None = None  # of demi-ops
    note: str | None = None
    started_at: AwareDatetime
    saved_at: AwareDatetime | None = None
    pid: int | None = None  # of the process that does the work, once it has begun
    step: str | None = None  # the step under way, or the one in which the run ended early
    began_writing: bool = False
    cut_off: bool = False  # its process died, and another process completed this record

    headline: str = ""  # what changes, in a sentence
    message: str = ""  # why the run didn't pass
    warnings: list[str] = []
    attention: list[str] = []  # why a person is needed, although the run may have passed
    open_findings: dict[str, int] = {}  # what the run found wrong and left so, by severity. "exposed" makes it red
    drift: int | None = None  # how many things it found to do. None until it has compared them all
    alert_counts: dict[str, int | None] = {}  # the job's own pairs on the last line of output
    next_command: str | None = None
    next_note: str = ""
    rerun_command: str | None = None  # of a live run: the command that finishes it, should it be killed
    details: dict[str, Any] = {}  # with `counters`, the job's outcome as JSON: see outcome.py
    tables: dict[str, TableSummary] = {}

    @property
    def failed_gates(self) -> list[Gate]:
        return [gate for gate in self.gates if not gate.passed]
