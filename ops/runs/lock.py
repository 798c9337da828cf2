"""A file lock that allows one live run of each kind per target, across all users of this machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ops.errors import Refused
from ops.runs.files import replace_file
from ops.runs.target import Target

# Not $TMPDIR, which differs between a login shell and a detached run.
LOCKS = Path("/tmp/demi-ops-locks")


@contextmanager
def exclusive(target: Target, kind: str, holder: str) -> Iterator[None]:
    """Take the lock, or refuse. `holder` is the text that a refused run shows: who has the lock, and the remedy."""
    with suppress(FileExistsError):
        LOCKS.mkdir()
        LOCKS.chmod(0o777)
    name = f"{target.slug}-{kind.replace(' ', '-')}"
    lock = FileLock(LOCKS / f"{name}.lock", mode=0o666, thread_local=False)
    holder_file = LOCKS / f"{name}.holder"
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise Refused(
            f"Another live run is already writing {kind} to {target.environment} from this machine. "
            + _read_holder(holder_file)
        ) from None
    try:
        replace_file(holder_file, holder.encode(errors="backslashreplace"))
        holder_file.chmod(0o644)
        yield
    finally:
        holder_file.unlink(missing_ok=True)
        lock.release()


def _read_holder(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:  # version 0.1 writes no holder file
        return "Wait for that run to end."
