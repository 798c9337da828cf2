"""SQLite files in a run folder. They keep memory flat, and each carries its format's version."""

from __future__ import annotations

import json
import sqlite3
from pathlib import Path
from typing import Any

import orjson

from ops.errors import Refused
from ops.model.rows import ABSENT, Partition, Row
from ops.runs.disk import is_lock_error


def create_store(path: Path | str, schema: str, version: int, *, durable: bool) -> sqlite3.Connection:
    """Create an SQLite file. A commit to a `durable` one survives a power cut, and to any other only a kill."""
    connection = sqlite3.connect(path, check_same_thread=False)  # threads that share one take turns
    settings = "PRAGMA synchronous = EXTRA;" if durable else "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;"
    connection.executescript(
        f"PRAGMA page_size = 16384; {settings} BEGIN; {schema}; PRAGMA user_version = {version}; COMMIT"
    )
    return connection


def open_store(path: Path, version: int) -> sqlite3.Connection:
    """Open an SQLite file of this format version or an earlier one. Refuse one that is damaged or newer."""
    if not path.is_file():
        raise Refused(f"{path} is missing.")
    connection = sqlite3.connect(path)  # not read-only, since a kill may have left a commit to roll back
    try:
        found = version_of(connection)
        connection.execute("PRAGMA synchronous = EXTRA")  # under FULL, a power cut can roll back the last commit
        (health,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        if is_lock_error(error):
            connection.close()
            raise Refused(
                f"{path} can't be locked. If it is on a network share, copy its folder to a local disk."
            ) from error
        found = 0
        health = str(error)
    if health != "ok" or not 1 <= found <= version:
        connection.close()
        if found > version:
            raise Refused(f"{path} has format {found}, which needs a newer demi-ops.")
        raise Refused(f"{path} is damaged or cut short{'' if health == 'ok' else f' ({health})'}.")
    return connection


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def dump(value: object) -> bytes:
    """Encode as JSON. Stored text may hold a lone surrogate, which only the slower standard library takes."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return json.dumps(value).encode()


def load(body: bytes | str) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        return json.loads(body)


def pack(row: Row | None) -> bytes | None:
    return None if row is None else dump(row)


def unpack(body: bytes | None) -> Row | None:
    return None if body is None else load(body)


def partition_text(partition: Partition) -> str:
    """Encode a partition key as text in which absent, null and "" differ."""
    return "" if partition is ABSENT else orjson.dumps(partition).decode()
