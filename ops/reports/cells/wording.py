"""Reword the flags and commands in messages as parameters and notebooks, for someone who works in a notebook."""

from __future__ import annotations

import keyword
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ops.jobs import job_named
from ops.reports.blocks import Block, Command, Grid, NotebookStep, Text
from ops.reports.cells.jupyterlab import link_to
from ops.reports.cells.parameters import DEFAULTS_CELL
from ops.runs.catalog import JOBS
from ops.runs.parameters import Parameters, WritingParameters, flag_of
from ops.runs.result import Cell

_FIRST_LINE = f"{DEFAULTS_CELL}Edit them here, or give them to papermill with -p or -f."
_COLUMNS_OF_ADVICE = ("Evidence", "Finding", "Found", "Mended by", "Remedy")  # any other column may have upstream text

_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"'")+"""  # as shlex quotes it
_JOB = "|".join(job.replace("_", "-") for job in JOBS)
_COMMAND = rf"demi-ops (?:{_JOB})(?: {_WORD})*? --env [a-z]+"  # as `command_line` makes it
_FLAG = re.compile(
    rf"(?P<command>{_COMMAND})"
    r"|(?P<job>\b(?:backfill|apply|seed) )?(?<!\S)(?P<flag>--[a-z]+(?:-[a-z]+)*)"
    r"(?: (?P<value>\d+(?:,\d{3})*\b|\w+(?:,\w+)+))?"
)


def notebook_step(command: str, note: str = "", kept: Mapping[str, str] | None = None) -> NotebookStep | None:
    """Turn a command into a notebook's whole parameters cell, so that no value from an earlier run survives.

    `kept` has Python values for parameters that the command doesn't give. Another program's command gives None.
    """
    if not (parsed := _parse(command)):
        return None
    job, values = parsed
    fields = job_named(job).parameters_type.model_fields
    defaults = {name: repr(fields[name].default) for name in sorted(fields, key=lambda name: name != "live")}
    rest = {name: value for name, value in (defaults | dict(kept or {})).items() if name not in values}
    lines = [f"{name} = {value}  # {fields[name].description}" for name, value in (values | rest).items()]
    notebook = Path(f"{job}.ipynb")
    link = link_to(notebook.absolute()) if notebook.is_file() else None
    return NotebookStep(note, notebook.name, link, "\n".join([_FIRST_LINE, *lines]), is_live="live" in values)


def steps_named_in(message: str) -> list[NotebookStep]:
    steps = (notebook_step(command, "The step named above:") for command in re.findall(_COMMAND, message))
    return list(filter(None, steps))


def _parse(command: str) -> tuple[str, dict[str, str]] | None:
    """Return a command's job and the Python for each parameter that it gives, or None if it is no job's command."""
    if not re.fullmatch(_COMMAND, command):
        return None
    _, name, *rest = shlex.split(command)
    job, words = name.replace("-", "_"), iter(rest)
    fields = job_named(job).parameters_type.model_fields
    names = {flag_of(name): name for name in fields}
    values = {}
    for word in words:
        if word in names:
            values[names[word]] = "True" if fields[names[word]].annotation is bool else _as_python(next(words))
        elif (argument := JOBS[job].argument) and not values:
            values[argument] = _as_python(word)
        else:
            return None
    return job, values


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
    """Reword each whole command as its notebook and parameters."""

    def reword(match: re.Match[str]) -> str:
        if not (parsed := _parse(match[0])):
            return match[0]
        job, values = parsed
        return f"{job}.ipynb ({''.join(f'{name} = {value}, ' for name, value in values.items())}the rest at defaults)"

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
        case Command():
            return notebook_step(block.command, reword(block.note)) or block
        case Grid(name=None):
            return replace(block, rows=[list(map(reword_cell, block.columns, row)) for row in block.rows])
    return block


def _parameter_of(flag: str) -> str:
    name = "environment" if flag == "--env" else flag.removeprefix("--").replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


def _as_python(value: str) -> str:
    return value if re.fullmatch("0|[1-9][0-9]{0,8}", value) else repr(value)
