"""Who began a run, where, and with which demi-ops."""

from __future__ import annotations

import getpass
import importlib.metadata
import os


def version() -> str:
    return importlib.metadata.version("demi-ops")


def user() -> str:
    """The login name. A container's user may have only a number."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())
