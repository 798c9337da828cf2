"""The parameters that jobs share, validated before any request. Values come from flags, YAML or papermill."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ops.errors import Refused
from ops.runs.paths import Location as Location
from ops.runs.paths import RunPath as RunPath

Environment = Literal["sandbox", "dev", "test", "prod"]
_SWITCH_WORDS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def _switch(value: Any) -> bool:
    try:
        return _SWITCH_WORDS[str(value).strip().lower()]
    except KeyError:
        raise ValueError("must be true or false") from None


def _whole_number(value: Any) -> int:
    """Parse a whole number, with or without the thousands separators that reports print."""
    text = str(value).strip()
    if not re.fullmatch(r"-?([0-9]{1,15}|[1-9][0-9]{0,2}(,[0-9]{3}){1,4})", text):
        raise ValueError("must be a whole number, as in 1940 or 1,940")
    return int(text.replace(",", ""))


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _names(value: Any) -> Any:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        raise ValueError("must be a list of names, as in a,b")
    names = tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))
    if not names:
        raise ValueError("names nothing. Leave it out to take the default")
    return names


def as_text(value: Any) -> str:
    if isinstance(value, float):
        raise ValueError("was read as a number, which changed it. Give it to papermill with -r, or quote it in YAML")
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("must be one piece of text")
    return str(value).strip()


Switch = Annotated[bool, BeforeValidator(_switch)]
WholeNumber = Annotated[int, BeforeValidator(_whole_number)]
Positive = Annotated[WholeNumber, Field(ge=1)]
Text = Annotated[str, BeforeValidator(as_text)]
Identifier = Annotated[Text, "an id"]
CommaSeparated = BeforeValidator(_names)
MaxSurplus = Annotated[Positive | None, Field(description="Raise the ceiling to this many rows a container.")]
KeepIds = Annotated[
    Location | None, Field(description="A file of ids, one a line, that are left as they are if Eagle lacks them.")
]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    harmless = [choice for choice in choices if choice.lstrip("-") != "forget"]  # which erases text for good
    nearest = difflib.get_close_matches(name.lower(), harmless, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]}?" if nearest else f"The choices are {', '.join(choices)}."


def flag_of(name: str) -> str:
    """Return a parameter's flag. A name that Python reserves has an underscore after it, as in `from_`."""
    return "--env" if name == "environment" else "--" + name.rstrip("_").replace("_", "-")


class Parameters(BaseModel):
    """The parameters of every job. Each field is also a flag, whose help is the field's description."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    environment: Annotated[Environment, BeforeValidator(_word)] | None = Field(
        default=None, description="sandbox, dev, test or prod. Defaults to $ENVIRONMENT."
    )
    # A serverless container gives 5,000 RU/s, shared with DEMI's API.
    max_ru_per_second: Annotated[WholeNumber, Field(ge=0)] = Field(
        default=4000, description="The most that the run takes from Cosmos. 0 lifts the limit."
    )
    note: Text | None = Field(default=None, description="Text to keep with the run, such as a ticket or who approved.")
    run_dir: Location | None = Field(default=None, description="The run folder. Defaults to a new one under runs/.")

    @property
    def is_live(self) -> bool:
        return False

    @property
    def own_mode(self) -> str | None:
        """The word for a run that is neither live nor dry."""
        return None

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Validate the given values, and refuse with all the reasons at once."""
        reasons = []
        usable = {}
        for name, value in given.items():
            if name not in cls.model_fields:
                reasons.append(f"There is no parameter {name}. {did_you_mean(name, cls.model_fields)}")
            elif value is None or (isinstance(value, str) and not value.strip()):
                reasons.append(f"{name} is empty. Give it a value, or leave it out to take the default.")
            else:
                usable[name] = value
        try:
            parameters = cls.model_validate(usable)
        except ValidationError as error:
            reasons += [_explain(problem, usable) for problem in error.errors()]
        if reasons:
            raise Refused(" ".join(reasons))
        return parameters

    def flags(self, *, without: Iterable[str] = (), only: Iterable[str] | None = None) -> list[str]:
        """Return the flags that repeat these values in a next run, except --env, --run-dir, --dry-run and --check."""
        left_out = {"environment", "run_dir", "dry_run", "check", *without}
        wanted = None if only is None else set(only)
        values = self.model_dump(mode="json", exclude_defaults=True, include=wanted, exclude=left_out)
        flags = []
        for name, value in values.items():
            flags.append(flag_of(name))
            if value is not True:
                flags.append(",".join(value) if isinstance(value, list) else str(value))
        return flags


class ComparingParameters(Parameters):
    """The parameters of a job that can find drift."""

    check: Switch = Field(default=False, description="Exit 3 if there is something to do. Not for a live run.")


class WritingParameters(ComparingParameters):
    """The parameters of a job that can write."""

    live: Switch = Field(default=False, description="Write. Otherwise only say what would be written.")
    dry_run: Switch = Field(default=False, description="Insist on a dry run: with live, the run is refused.")

    @model_validator(mode="after")
    def _is_live_or_dry(self) -> Self:
        if self.live and self.dry_run:
            raise ValueError("live and dry_run contradict each other. Give one of them")
        if self.live and self.check:
            raise ValueError("check is for a run that writes nothing. Leave out live or check")
        return self

    @property
    def is_live(self) -> bool:
        return self.live


def command_line(job: str, environment: str, *arguments: object) -> str:
    """Return a job's command line, quoted for a shell."""
    return shlex.join(["demi-ops", job.replace("_", "-"), *map(str, arguments), "--env", environment])


def _explain(problem: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    cause = problem["msg"].removeprefix("Value error, ").replace("Input should be", "must be").rstrip(".")
    if not problem["loc"]:
        return f"{cause}."
    name = problem["loc"][0]
    if name not in given:
        return f"{name} is required."
    return f"{name} (given as {given[name]!r:.80}) {cause}."
