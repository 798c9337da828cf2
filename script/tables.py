"""Print the reference's tables from the code. The pages call these functions through cog: see script/tables."""

from __future__ import annotations

import ast
import importlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from ops.cli.commands import job_command
from ops.cli.launch import job_named
from ops.jobs.corpus_stats.lists import CHECKS
from ops.jobs.verify import problems
from ops.runs.catalog import JOBS

ROOT = Path(__file__).resolve().parent.parent
GATE_CALLS = ("gate", "_gate", "GateCheck")  # each takes the gate's name, and then its measure

Entry = tuple[str, str]  # a name, and what it means


def job(*names: str) -> None:
    """Print the flags, gates and counters that are particular to these jobs."""
    own_flags = (flag for flag, jobs in _jobs_by_flag().items() if len(jobs) == 1 and jobs[0] in names)
    _print_table(("Flag", "Meaning"), own_flags)
    _print_table(("Gate", "Fails on"), (gate for name in names for gate in _gates_of_job(name)))
    _print_table(("Counter", "Counts"), (counter for name in names for counter in _counters(name)))


def shared_flags() -> None:
    shared = sorted(_jobs_by_flag().items(), key=lambda pair: -len(pair[1]))
    _print_table(("Flag", "Meaning", "Jobs"), ((*flag, _listed(jobs)) for flag, jobs in shared if len(jobs) > 1))


def shared_gates() -> None:
    paths = sorted({*ROOT.glob("ops/**/*.py")} - {*ROOT.glob("ops/jobs/**/*.py")})
    applying = [path for path in paths if path.is_relative_to(ROOT / "ops/engine/apply")]
    _print_table(("Before any write", "Fails on"), _gates_in(path for path in paths if path not in applying))
    _print_table(("After the writes", "Fails on"), _gates_in(applying))


def findings() -> None:
    groups: dict[str, list[Entry]] = {"Exposed, or else stale": [], "Missing": [], "Stale": []}
    for each in vars(problems).values():
        if isinstance(each, problems.Problem):
            severity = f"Exposed, or else {each.severity}" if each.may_expose else each.severity.capitalize()
            groups[severity].append((each.code, each.text))
    for severity, entries in groups.items():
        _print_table((severity, "Means"), entries)


def quality_checks() -> None:
    _print_table(("Quality check", "Finds"), CHECKS.items())


def _print_table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> None:
    cells = [(f"`{name}`", *(text.removesuffix(".") for text in rest)) for name, *rest in dict.fromkeys(rows)]
    if cells:
        lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (headings, *cells)]
        print(lines[0], "|---" * len(headings) + "|", *lines[1:], "", sep="\n")


@cache
def _jobs_by_flag() -> dict[Entry, list[str]]:
    """Return each flag as --help shows it, with the jobs that take it in that sense."""
    jobs = defaultdict(list)
    for name in JOBS:
        for each in job_command(name).params:
            flag = each.opts[0] if each.param_type_name == "option" else None
            usage = " ".join(filter(None, (flag, each.metavar)))
            jobs[usage, each.help].append(name)
    return jobs


def _listed(jobs: list[str]) -> str:
    others = [name for name in JOBS if name not in jobs]
    text = ", ".join(jobs) if len(jobs) <= len(others) else f"all but {', '.join(others)}" if others else "all"
    return text.replace("_", "-")


def _counters(name: str) -> Iterator[Entry]:
    """Yield each counter with the label that its job's report gives it, or else with its field's description."""
    labels = getattr(importlib.import_module(f"ops.reports.jobs.{name}"), "MEANINGS", {})
    yield from labels.items()
    for model in _models_in(job_named(name).outcome_type.model_fields["counters"].annotation):
        for field_name, field in model.model_fields.items():
            if (key := field.alias or field_name) not in labels:
                if not field.description:
                    raise ValueError(f"{model.__name__}.{field_name} needs a description, or a label in MEANINGS")
                yield key, field.description


def _models_in(annotation: object) -> list[type[BaseModel]]:
    if nested := get_args(annotation):
        return [model for each in nested for model in _models_in(each)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []


def _gates_of_job(name: str) -> Iterator[Entry]:
    """Yield the gates that a job's code names in its calls, or in a dict GATES of (measure, remedy) pairs."""
    declared = getattr(importlib.import_module(job_named(name).__module__), "GATES", {})
    yield from ((gate, measure) for gate, (measure, _) in declared.items())
    yield from _gates_in(sorted([*ROOT.glob(f"ops/jobs/{name}.py"), *ROOT.glob(f"ops/jobs/{name}/**/*.py")]))


def _gates_in(paths: Iterable[Path]) -> Iterator[Entry]:
    """Yield the gates that these files record. A call that only passes on a name from elsewhere is skipped."""
    for path in paths:
        calls = (node for node in _nodes(path) if isinstance(node, ast.Call))
        for call in calls:
            callee = ast.unparse(call.func).split(".")[-1]
            if callee in GATE_CALLS and not isinstance(call.args[0], ast.Name):
                name = _text(call.args[0], path, blank="CONTAINER")
                measure = _text(call.args[1], path, blank="rows")
                measure = re.sub(r", of rows .*", "", measure)  # a total that only a run knows
                has_limit = "limit" in (each.arg for each in call.keywords) or (callee == "GateCheck" and call.args[3:])
                yield name, measure[0].upper() + measure[1:] + (", over the limit" if has_limit else "")


def _text(node: ast.expr, path: Path, blank: str) -> str:
    """Return the text that an expression stands for, with `blank` for each part that only a run knows."""
    match node:
        case ast.Constant(value=str() as text):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(_text(part, path, blank) for part in parts)
        case ast.FormattedValue(value=ast.Name(id=name)) if name.isupper():
            return f"{ast.literal_eval(_last_assigned(node.value, path)):,}"
        case ast.FormattedValue():
            return blank
        case ast.Name():
            return _text(_last_assigned(node, path), path, blank)
        case ast.Attribute(value=offenders, attr="title"):
            return _text(_last_assigned(offenders, path), path, blank)
        case ast.Call(func=ast.Name(id="Offenders"), args=[_, title, *_]):
            return _text(title, path, blank)
    raise ValueError(f"{path}, line {node.lineno}: give the gate's name and measure as text, or in a variable")


def _last_assigned(target: ast.expr, path: Path) -> ast.expr:
    earlier = [node for node in _nodes(path) if isinstance(node, ast.Assign) and node.lineno < target.lineno]
    if values := [node.value for node in earlier if ast.unparse(node.targets[0]) == ast.unparse(target)]:
        return values[-1]
    raise ValueError(f"{path}, line {target.lineno}: {ast.unparse(target)} must be assigned above its gate")


@cache
def _nodes(path: Path) -> list[ast.Assign | ast.Call]:
    """Return a file's assignments and calls, from top to bottom."""
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    return sorted((node for node in nodes if isinstance(node, ast.Assign | ast.Call)), key=lambda node: node.lineno)
