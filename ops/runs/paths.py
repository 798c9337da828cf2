"""Resolve the paths that a person gives as flags, parameters or variables, all in the same way."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from ops.errors import Refused


def _location(value: Any) -> Path:
    """Trim a path, expand `~` and `~name` as a shell would, and make it absolute."""
    if isinstance(value, bool) or not isinstance(value, str | int | Path) or not str(value).strip():
        raise ValueError("must be a path")
    path = Path(str(value).strip())
    try:
        return path.expanduser().absolute()
    except RuntimeError:
        raise ValueError(f"starts with {path.parts[0]}, which is no user's home. Your own is ~/") from None


def run_folder_for(path: Path) -> Path:
    """Return the run folder if `path` is a file in one, such as its report.html. Otherwise return `path`."""
    return path.parent if path.is_file() and (path.parent / "result.json").is_file() else path


def work_folder() -> Path:
    """Return the current folder, or its parent if this is the notebooks/ of a clone or of `demi-ops init`.

    JupyterLab starts each kernel beside its notebook, wherever it was started itself.
    """
    here = Path.cwd()
    return here.parent if here.name == "notebooks" and (here.parent / "parameters").is_dir() else here


def _named_run(path: Path) -> Path:
    """Resolve a run's path. From notebooks/ too, runs/NAME means the run in the work folder."""
    if not path.exists() and path.is_relative_to(Path.cwd() / "runs"):
        path = work_folder() / path.relative_to(Path.cwd())
    return run_folder_for(path)


Location = Annotated[Path, BeforeValidator(_location)]
RunPath = Annotated[Location, AfterValidator(_named_run)]


def read_path(name: str, value: object) -> Path:
    """Resolve a path that no pydantic model validates. `name` names it in a refusal."""
    try:
        return _location(value)
    except ValueError as error:
        raise Refused(f"{name} (given as {value!r:.80}) {error}.") from None


def path_variable(variables: Mapping[str, str], name: str, default: str) -> Path:
    """Return the path in an environment variable, or `default` if the variable is unset or empty."""
    return read_path(name, variables.get(name, "").strip() or default)


def shared_folder(variables: Mapping[str, str], name: str, default: str) -> Path:
    """Like `path_variable`, but relative to the work folder, so that the notebooks and the command agree."""
    text = variables.get(name, "").strip() or default
    return read_path(name, text if text.startswith(("/", "~")) else work_folder() / text)
