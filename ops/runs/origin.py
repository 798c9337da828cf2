"""What a run records of its origin: the user, the notebook and the version of demi-ops."""

from __future__ import annotations

import getpass
import importlib.metadata
import os
from collections.abc import Mapping
from functools import cache

UNDER_THE_COMMAND = "DEMI_OPS_COMMAND"  # a variable that the command sets for its kernel


@cache
def version() -> str:
    return importlib.metadata.version("demi-ops")


def user() -> str:
    """Return the login name, or the uid if there is none, as in a container."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def open_notebook(variables: Mapping[str, str]) -> str | None:
    """Return the path of the notebook whose kernel this is, if JupyterLab started the kernel."""
    return None if UNDER_THE_COMMAND in variables else variables.get("JPY_SESSION_NAME")
