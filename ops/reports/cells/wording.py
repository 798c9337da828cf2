"""Reword the flags and commands in messages as parameters and notebooks, for someone who works in a notebook."""

from __future__ import annotations

import keyword
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from ops.reports.blocks import Block, Command, Grid, Text
from ops.runs.catalog import JOBS
from ops.runs.parameters import Parameters, WritingParameters, flag_of
from ops.runs.result import Cell

KEPT_FOR_THE_NEXT_RUN = ("note", "max_ru_per_second")
_COLUMNS_OF_ADVICE = ("Evidence", "Finding", "Found", "Mended by", "Remedy")  # any other column may have upstream text

_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"'")+"""  # as shlex quotes it
_COMMAND = rf"demi-ops [a-z-]+(?: {_WORD})*? --env [a-z]+"  # as `command_line` makes it
_FLAG = re.compile(
    rf"(?P<command>{_COMMAND})"
    r"|(?P<job>\b(?:backfill|apply|seed) )?(?<!\S)(?P<flag>--[a-z]+(?:-[a-z]+)*)"
    r"(?: (?P<value>\d+(?:,\d{3})*\b|\w+(?:,\w+)+))?"
)


@dataclass(frozen=True)
class NotebookRun:
    """A command, as the notebook to open and the Python to put in its cell of parameters."""

    job: str
    values: dict[str, str]

    @classmethod
    def of(cls, command: str) -> Self:
        _, name, *words = shlex.split(command)
        job = name.replace("-", "_")
        values = {}
        name = (JOBS[job].argument if job in JOBS else None) or ""
        for word in words:
            if re.fullmatch("--[a-z-]+", word):
                name = _parameter_of(word)
                values[name] = "True"  # unless a value follows
            else:
                values[name] = _as_python(word)
        return cls(job, values)

    def after(self, model: type[Parameters], current: Mapping[str, str]) -> NotebookRun:
        """Return only the values to edit in a notebook that has `current`. Omitted parameters revert to default."""
        fields = model.model_fields
        defaults = {name: repr(fields[name].default) for name in fields if name not in KEPT_FOR_THE_NEXT_RUN}
        wanted = self.values | {name: default for name, default in defaults.items() if name not in self.values}
        return NotebookRun(self.job, {name: value for name, value in wanted.items() if value != current.get(name)})

    @property
    def lines(self) -> list[str]:
        return [f"{name} = {value}" for name, value in self.values.items()]


def flags_as_parameters(model: type[Parameters], message: str) -> str:
    """Reword this job's flags as parameters. Whole commands and other programs' flags stay as they are."""
    fields = {flag_of(name): field for name, field in (WritingParameters.model_fields | model.model_fields).items()}

    def reword(match: re.Match[str]) -> str:
        job, flag, value = match["job"], match["flag"], match["value"]
        if match["command"] or not (job or flag in fields):
            return match[0]
        lead = f"{job}with " if job else ""
        name = _parameter_of(flag)
        if flag in fields and fields[flag].annotation is bool:
            return f"{lead}{name} = True {value or ''}".rstrip()
        return f"{lead}{name} = {_as_python(value)}" if value else f"{lead}the parameter {name}"

    return _FLAG.sub(reword, message)


def commands_as_notebooks(message: str) -> str:
    def reword(match: re.Match[str]) -> str:
        run = NotebookRun.of(match[0])
        return f"{run.job}.ipynb ({', '.join(run.lines)})"

    return re.sub(_COMMAND, reword, message)


def block_for_a_notebook(model: type[Parameters], block: Block) -> Block:
    """Reword a block's own text for a notebook. The rows of a list stay as they are in the CSV file."""

    def reword(text: str) -> str:
        if job := re.fullmatch("demi-ops ([a-z-]+)", text):
            return f"{job[1].replace('-', '_')}.ipynb"
        return commands_as_notebooks(flags_as_parameters(model, text))

    def reword_cell(column: str, cell: Cell) -> Cell:
        return reword(cell) if column in _COLUMNS_OF_ADVICE and isinstance(cell, str) else cell

    match block:
        case Text():
            return replace(block, text=reword(block.text))
        case Command() if re.fullmatch(_COMMAND, block.command):
            run = NotebookRun.of(block.command)
            return Command(f"In {run.job}.ipynb: {block.note}", "\n".join(run.lines))
        case Grid(name=None):
            return replace(block, rows=[list(map(reword_cell, block.columns, row)) for row in block.rows])
    return block


def _parameter_of(flag: str) -> str:
    name = "environment" if flag == "--env" else flag.removeprefix("--").replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


def _as_python(value: str) -> str:
    return value if re.fullmatch("0|[1-9][0-9]{0,8}", value) else repr(value)
