"""Build a job's flags from its parameters model. Values pass through as text, and the model validates them."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo
from typer.core import TyperCommand

from ops.runs.parameters import Location, Parameters, RunPath, did_you_mean, flag_of

# An unknown flag is refused by the run, so that it gets the nearest right name and a report.
KEEPS_UNKNOWN_WORDS = {"allow_extra_args": True, "ignore_unknown_options": True}
# By a parameter's type, or by the label that the type is annotated with.
_METAVARS = (
    (RunPath, "RUN"),
    (Location, "PATH"),
    ("ids", "IDS"),
    ("an id", "ID"),
    ("a place", "PLACE"),
    (int, "N"),
    (tuple, "A,B"),
)


class _LenientCommand(TyperCommand):
    """Skips the words that would make Click exit at once, so that `usage_fault` can name them in a run's report."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = _takes_value(self)
        words = [word for word in args if not _is_a_switch_with_a_value(word, takes_value)]
        while words and takes_value.get(words[-1]):
            words.pop()
        return super().parse_args(ctx, words)


def command_for(parameters: type[Parameters], summary: str, argument: str | None) -> Any:
    """Build a command with -f and a flag for each parameter. The parameter named by `argument` is positional."""
    shared_last = sorted(parameters.model_fields.items(), key=lambda pair: pair[0] in Parameters.model_fields)
    declared = [_declare(name, field, is_argument=name == argument) for name, field in shared_last]
    file = typer.Option("-f", metavar="FILE", help="A YAML file of parameters. Flags win over it.")
    declared.append(_keyword("file", Annotated[str | None, file], None))

    def parse_only(**flags: Any) -> None: ...

    parse_only.__dict__["__signature__"] = inspect.Signature(declared)
    parse_only.__annotations__ = {each.name: each.annotation for each in declared}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(cls=_LenientCommand, help=summary, context_settings=KEEPS_UNKNOWN_WORDS)(parse_only)
    return typer.main.get_command(app)


def usage_fault(command: Any, words: Sequence[str], left_over: Sequence[str]) -> str:
    """Say what is wrong with the command line, or return ""."""
    takes_value = _takes_value(command)
    used: list[str] = []
    values: dict[str, str] = {}
    remaining = iter(words)
    for word in remaining:
        if re.match("--?[A-Za-z]", word):
            flag, equals, value = word.partition("=")
            used.append(flag)
            if takes_value.get(flag):
                values[flag] = value if equals else next(remaining, "")

    if unknown := [flag for flag in used if flag not in takes_value]:
        return " ".join(f"There is no flag {flag}. {did_you_mean(flag, takes_value)}" for flag in unknown)
    if repeated := [flag for flag in takes_value if used.count(flag) > 1]:
        return f"{repeated[0]} is given more than once. Several names go in one value, as in a,b."
    if bare := [flag for flag, value in values.items() if value.partition("=")[0] in takes_value]:
        return f"{bare[0]} needs a value, but is followed by the flag {values[bare[0]]:.40}."
    if words and takes_value.get(words[-1]):
        return f"{words[-1]} needs a value."
    if switches := [word for word in words if _is_a_switch_with_a_value(word, takes_value)]:
        return f"The switch {switches[0].partition('=')[0]} takes no value."
    if left_over:
        stray = next((word for word in left_over if _flag_with_the_value_before(word, words, values)), left_over[0])
        return f"Unexpected argument {stray!r:.40}. {_hint(stray, words, values)}"
    return ""


def _takes_value(command: Any) -> dict[str, bool]:
    return {flag: not each.is_flag for each in command.params for flag in each.opts if flag.startswith("-")}


def _is_a_switch_with_a_value(word: str, takes_value: Mapping[str, bool]) -> bool:
    flag, equals, _ = word.partition("=")
    return bool(equals) and takes_value.get(flag) is False


def _word_before(stray: str, words: Sequence[str]) -> str:
    return words[words.index(stray) - 1] if stray in words[1:] else ""


def _flag_with_the_value_before(stray: str, words: Sequence[str], values: Mapping[str, str]) -> str | None:
    before = _word_before(stray, words)
    return next((flag for flag, value in values.items() if before and before in (value, f"{flag}={value}")), None)


def _hint(stray: str, words: Sequence[str], values: Mapping[str, str]) -> str:
    if flag := _flag_with_the_value_before(stray, words, values):
        return f"{flag} takes one value. Write a list without spaces, as in a,b, and put other text in quotes."
    if (before := _word_before(stray, words)).startswith("--"):
        return f"The switch {before} takes no value."
    return "A value goes after its flag. --help lists the flags."


def _declare(name: str, field: FieldInfo, *, is_argument: bool) -> inspect.Parameter:
    help = field.description or ""
    if field.annotation is bool:
        return _keyword(name, Annotated[bool, typer.Option(flag_of(name), help=help)], False)
    if field.default is not None and not field.is_required():
        help = f"{help} Defaults to {field.default}.".strip()
    shown: dict[str, Any] = {"metavar": _metavar(field), "help": help, "show_default": False}
    declaration = typer.Argument(**shown) if is_argument else typer.Option(flag_of(name), **shown)
    return _keyword(name, Annotated[str | None, declaration], None)


def _keyword(name: str, annotation: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _metavar(field: FieldInfo) -> str:
    for part in _nested_types(field.rebuild_annotation()):
        if get_origin(part) is Literal:
            return "|".join(get_args(part))
        for kind, metavar in _METAVARS:
            if kind in (part, get_origin(part)):
                return metavar
    return "TEXT"


def _nested_types(annotation: object) -> Iterator[object]:
    """Yield the annotation and the types nested in it, outermost first."""
    yield annotation
    for argument in get_args(annotation):
        yield from _nested_types(argument)
