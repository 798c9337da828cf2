"""Parameters, validated before any request. They arrive as text, YAML, or whatever papermill made of them."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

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
    if not re.fullmatch(r"-?[0-9]{1,15}", str(value).strip()):
        raise ValueError("must be a whole number, in digits only")
    return int(value)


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


def _identifier(value: Any) -> str:
    if isinstance(value, float):
        raise ValueError("was read as a number, which changed it. Give it to papermill with -r, or quote it in YAML")
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("must be one id")
    return str(value).strip()


Switch = Annotated[bool, BeforeValidator(_switch)]
WholeNumber = Annotated[int, BeforeValidator(_whole_number)]
Positive = Annotated[WholeNumber, Field(ge=1)]
Identifier = Annotated[str, BeforeValidator(_identifier)]
CommaSeparated = BeforeValidator(_names)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]}?" if nearest else f"The choices are {', '.join(choices)}."


class Parameters(BaseModel):
    """What every job takes. A job that can write adds `live`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    environment: Annotated[Environment, BeforeValidator(_word)] | None = None
    run_dir: Location | None = None

    @property
    def is_live(self) -> bool:
        return False

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Refuses with all the reasons at once."""
        reasons, usable = [], {}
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

    def flags(self, *, without: Iterable[str] = ()) -> list[str]:
        """The command-line flags for the values that aren't defaults, environment and run folder aside."""
        values = self.model_dump(mode="json", exclude_defaults=True, exclude={"environment", "run_dir", *without})
        flags = []
        for name, value in values.items():
            flags.append("--" + name.replace("_", "-"))
            if value is not True:
                flags.append(",".join(value) if isinstance(value, list) else str(value))
        return flags


class WritingParameters(Parameters):
    live: Switch = False

    @property
    def is_live(self) -> bool:
        return self.live


def command_line(job: str, environment: str, *arguments: object) -> str:
    """A command to paste into a shell."""
    return shlex.join(["demi-ops", job.replace("_", "-"), *map(str, arguments), "--env", environment])


def _explain(problem: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    cause = problem["msg"].removeprefix("Value error, ").replace("Input should be", "must be").rstrip(".")
    if not problem["loc"]:
        return f"{cause}."
    name = problem["loc"][0]
    if name not in given:
        return f"{name} is required."
    return f"{name} (given as {given[name]!r:.80}) {cause}."
