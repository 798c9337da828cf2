"""A recover whose reads of its store are counted from outside, by the files that the process opens."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from ops.jobs.recover import Recover


def recover_one(store: str, id: str) -> dict[str, int]:
    opened: list[str] = []

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and str(arguments[0]).startswith(store):
            opened.append(str(arguments[0]))

    sys.addaudithook(note)
    counters = Recover.execute({"from_": store, "ids": id, "live": True, "run_dir": "run"}).result.counters
    return {"documents": counters["documents"], "bytes": sum(Path(path).stat().st_size for path in opened)}
