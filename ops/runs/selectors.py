"""Parse --project, --ids and --exclude. ops/demi/selectors.py finds the rows that they name."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ops.errors import Failed, Refused
from ops.runs.id_file import checked_id, read_id_file
from ops.runs.parameters import Identifier, Parameters, as_text
from ops.runs.paths import read_path

NAMES = ("project", "ids", "exclude")


def _list_or_path(value: Any) -> str:
    """Return ids as "a,b", or a file's absolute path, so that the next command works from any folder."""
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value))
    text = as_text(str(value) if isinstance(value, Path) else value)
    is_a_path = any(character in text for character in "./~") or ("," not in text and Path(text[:255]).is_file())
    return str(read_path("The file", text)) if is_a_path else text


def _one_id(text: str) -> str:
    if "," in text:
        raise ValueError("takes one id. For several projects, use ids")
    return text


Ids = Annotated[str, BeforeValidator(_list_or_path), "ids"]


class ChoosingParameters(Parameters):
    project: Annotated[Identifier, AfterValidator(_one_id)] | None = Field(
        default=None, description="Only this project, with all that is under it. Our id or Eagle's."
    )
    ids: Ids | None = Field(
        default=None, description="Only these rows, with all that is under them: ids as in a,b, or a file of them."
    )

    @model_validator(mode="after")
    def _chooses_one_way(self) -> Self:
        if self.project and self.ids:
            raise ValueError("project and ids are two scopes. Give one of them: ids takes projects too")
        return self


class SelectorParameters(ChoosingParameters):
    exclude: Ids | None = Field(default=None, description="Leave out these rows, with all that is under them.")


class Selectors(BaseModel):
    """The selectors as ids and not file names, since a file may change after a review. Each is None or non-empty."""

    model_config = ConfigDict(frozen=True)

    project: str | None = None
    ids: tuple[str, ...] | None = None
    exclude: tuple[str, ...] | None = None

    @classmethod
    def read(cls, given: ChoosingParameters) -> Self:
        exclude = given.exclude if isinstance(given, SelectorParameters) else None
        return cls(
            project=given.project and checked_id(given.project, "project"),
            ids=None if given.ids is None else read_ids("ids", given.ids),
            exclude=None if exclude is None else read_ids("exclude", exclude),
        )

    @property
    def chosen(self) -> tuple[str, ...] | None:
        """The ids that --project or --ids chose, or None for everything."""
        return (self.project,) if self.project else self.ids

    def within(self, reviewed: Selectors) -> Selectors:
        """Combine these selectors with a reviewed plan's. Exclusions add up, and a different scope is refused."""
        if self.chosen and reviewed.chosen and self.chosen != reviewed.chosen:
            raise Refused(
                "The plan was reviewed with another project or other ids. Leave both out, and drop rows with exclude."
            )
        scope = reviewed if reviewed.chosen else self
        exclude = tuple(sorted({*(reviewed.exclude or ()), *(self.exclude or ())}))
        return Selectors(project=scope.project, ids=scope.ids, exclude=exclude or None)


def read_ids(name: str, text: str) -> tuple[str, ...]:
    """Return the ids that a parameter of the type `Ids` names, as a list or in a file."""
    if text.startswith("/"):
        try:
            ids = read_id_file(Path(text))
        except Failed as error:
            raise Refused(f"{name}: {error}") from error
    else:
        ids = frozenset(checked_id(part.strip(), name) for part in text.split(",") if part.strip())
    if not ids:
        raise Refused(f"{name} (given as {text!r:.200}) has no id. That is never taken to mean every row, or none.")
    return tuple(sorted(ids))
