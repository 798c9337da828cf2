"""Run the benchmarks, and print their table. Exit 0 means that every target was met."""

from __future__ import annotations

import argparse
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import backfill, backup, pacing, patch, report, scoped, seed, takedown, verify
from benchmarks.corpora import Corpora
from benchmarks.figures import HEADER, Figure, hardware, table_row
from benchmarks.measuring import Invalid, Runner

Benchmark = Callable[[Corpora, Runner], Iterator[Figure]]

TIMED: dict[str, Benchmark] = {
    "beside-the-api": pacing.beside_the_api,
    "backfill-throttled": pacing.alone,
    "takedown": takedown.one_document,
    "verify": verify.without_eagle,
    "verify-rate-limit": verify.with_eagle,
    "backfill-dry": backfill.dry,
    "backup": backup.backups,
    "recover": backup.recoveries,
    "seed-speed": seed.speed,
    "seed-rate-limit": seed.rate_limit,
    "seed-cpu": seed.cpu,
    "report": report.every_document,
}
# These measure memory, requests or writes, so two may run at once. The longest come first.
UNTIMED: dict[str, Benchmark] = {
    "patch": patch.every_chunk,
    "seed-memory": seed.memory,
    "backfill-live": backfill.live,
    "seed-writes": seed.writes,
    "scoped": scoped.requests,
}
BENCHMARKS = TIMED | UNTIMED


def main() -> int:
    options, began = _parse_options(), time.monotonic()
    if options.scale != 1:
        print(f"**TRIAL at {options.scale:g} of full scale. The targets are set for full scale, so don't quote it.**\n")
    print(f"Measured against the sandbox, not Azure. {hardware()} A MB is a million bytes.\n\n{HEADER}", flush=True)
    with TemporaryDirectory(prefix="demi-bench-") as temporary:
        work = (options.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        measure = partial(_measure, Corpora(work, options.scale))
        names = options.names or list(BENCHMARKS)
        outcomes = [measure(name) for name in names if name in TIMED]
        with ThreadPoolExecutor(2) as pool:
            outcomes += pool.map(measure, [name for name in names if name in UNTIMED])
    verdict = "Every target was met" if all(outcomes) else "Not every target was met"
    print(f"\n{verdict}. The run took {(time.monotonic() - began) / 60:.1f} minutes.")
    return 0 if all(outcomes) else 1


def _measure(corpora: Corpora, name: str) -> bool:
    """Its rows are printed together, since another benchmark may be running beside it."""
    began = time.monotonic()
    rows = []
    all_met = True
    with TemporaryDirectory(prefix="runs-", dir=corpora.work) as scratch:
        try:
            for figure in BENCHMARKS[name](corpora, Runner(Path(scratch))):
                rows.append(str(figure))
                all_met &= figure.is_met
        except Exception as reason:  # one broken benchmark mustn't cost the rest of a long run
            if not isinstance(reason, Invalid):
                traceback.print_exc()
            rows.append(table_row(name, str(reason), "", "", "**invalid**"))
            all_met = False
    print("\n".join(rows), flush=True)
    print(f"{name} took {time.monotonic() - began:.0f} s.", file=sys.stderr)
    return all_met


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="script/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"run only these: {', '.join(BENCHMARKS)}")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full corpus, for a trial: 0.02, say")
    parser.add_argument("--work", type=Path, metavar="DIR", help="keep the built sandboxes here, for the next run")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}. There are {', '.join(BENCHMARKS)}.")
    if not 0.01 <= options.scale <= 1:
        parser.error(f"--scale must be from 0.01 to 1, not {options.scale:g}.")
    if sys.platform != "linux":
        parser.error("the benchmarks need Linux, since they read peak memory from /proc.")
    return options


if __name__ == "__main__":
    sys.exit(main())
