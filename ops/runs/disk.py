"""Check that a folder's file system can hold runs. A network share often can't."""

from __future__ import annotations

import fcntl
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

NO_LOCKS = "refuses file locks, as some network shares do"


def why_unfit_for_runs(folder: Path) -> str | None:
    """Try, in a scratch folder, what a run needs. Return what the file system doesn't do, as in "refuses locks"."""
    with TemporaryDirectory(dir=folder, prefix=".probe-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        try:
            if scratch.stat().st_mode & 0o077:
                scratch.chmod(0o700)
            is_private = not scratch.stat().st_mode & 0o077
        except OSError:
            is_private = False
        if not is_private:
            return "refuses or ignores chmod, as some network shares do, so others could read rows that aren't public"
        with (scratch / "lock").open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return NO_LOCKS
        try:
            with closing(sqlite3.connect(scratch / "store", timeout=0)) as store:
                store.executescript("PRAGMA synchronous = OFF; CREATE TABLE probe (cell)")
        except sqlite3.OperationalError as error:
            return NO_LOCKS if is_lock_error(error) else f"can't hold an SQLite file ({error})"
    return None


def is_lock_error(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_IOERR_LOCK, sqlite3.SQLITE_IOERR_RDLOCK)
