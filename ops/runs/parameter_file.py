"""Read a YAML file of parameters."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ops.clients.decoding import read_file
from ops.errors import Refused

MAX_BYTES = 64 * 2**10


def read_parameter_file(path: Path) -> dict[str, Any]:
    """Read the parameters with every value as text, so that an id such as 010 or 5e12 stays as it was typed."""
    content = read_file(path)
    if len(content) > MAX_BYTES:
        raise Refused(f"{path} is larger than the limit of {MAX_BYTES // 2**10} KB for a parameters file.")
    try:
        values = YAML(typ="base", pure=True).load(content)
    except RecursionError:
        raise Refused(f"{path} is nested too deeply. A parameter is one value or a flat list.") from None
    except YAMLError as error:
        # The library's own text quotes the file, which could put a pasted secret in a report.
        position = getattr(error, "problem_mark", None)
        where = f" at line {position.line + 1}" if position else ""
        cause = str(getattr(error, "problem", None) or "it isn't UTF-8 text").split(" with value")[0]
        raise Refused(f"{path} isn't valid YAML{where}: {cause}.") from error
    if not isinstance(values, dict):
        raise Refused(f"{path} must have lines of the form name: value.")
    for name, value in values.items():
        if not all(isinstance(item, str) for item in (value if isinstance(value, list) else [value])):
            raise Refused(f"{path}: {name} is nested. A parameter is one value or a flat list.")
    return {str(name): None if value in ("null", "Null", "NULL", "~") else value for name, value in values.items()}
