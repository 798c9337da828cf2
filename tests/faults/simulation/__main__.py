"""Live through random days, or race two operators' runs, and report the violations by kind."""

import argparse
import gc
import os
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

from tests.faults.explorer.stage import Stage
from tests.faults.simulation.day import Day
from tests.faults.simulation.pairs import Races
from tests.faults.simulation.registry import morning

SEEDS_AT_A_TIME = 150  # of each process, between two lines of progress


def days(stage):
    saved = morning(stage)
    return lambda seed, trace=None: Day(stage, saved, seed, trace).live_through()


def pairs(stage):
    return Races(stage).race


KINDS = {"days": days, "pairs": pairs}


def simulate(kind, seeds):
    """Return the violations of each seed, and the CPU seconds taken."""
    began = time.process_time()
    gc.freeze()  # or every collection walks the imported modules
    with Stage() as stage:
        play = KINDS[kind](stage)
        return {seed: _naming_the_seed(play, seed) for seed in seeds}, time.process_time() - began


def _naming_the_seed(play, seed):
    try:
        return play(seed)
    except Exception as error:
        error.add_note(f"This was seed {seed}.")
        raise


def replay(kind, seed, with_reads):
    trace = []
    with Stage() as stage:
        violations = KINDS[kind](stage)(seed, trace)
        story = "\n".join(line for line in trace if with_reads or not _is_a_read(line))
        print(story.replace(f"{stage.folder}/operators/", ""), f"Violations: {len(violations)}.", sep="\n")
    return bool(violations)


def _is_a_read(line):
    return line[:4].strip().isdecimal() and "WRITE" not in line and "<<<" not in line


def report(kind, results):
    """Print a few seeds of each kind of violation."""
    by_kind = defaultdict(dict)
    for seed, violations in results.items():
        for violation in violations:
            by_kind[violation.kind].setdefault(seed, violation.detail)
    for name, cases in sorted(by_kind.items()):
        print(f"\n{len(cases)} × a {name}")
        for seed, detail in list(cases.items())[:3]:
            print(f"  script/simulate {kind} --replay {seed}    # {detail:.200}")


def seed_range(text):
    first, _, last = text.partition("-")
    if not (seeds := range(int(first), int(last or first) + 1)):
        raise ValueError(text)
    return seeds


def main():
    parser = argparse.ArgumentParser(prog="script/simulate", description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--seeds", type=seed_range, default="0-99", metavar="FIRST-LAST", help="default: 0-99")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--replay", type=int, metavar="SEED", help="print one seed's acts, runs, writes and violations")
    parser.add_argument("--reads", action="store_true", help="with --replay, print the reads too")
    options = parser.parse_args()
    if options.replay is not None:
        return replay(options.kind, options.replay, options.reads)
    if options.processes < 1:
        parser.error("--processes must be at least 1")
    seeds = options.seeds
    size = min(SEEDS_AT_A_TIME, -(-len(seeds) // options.processes))
    shares = [seeds[first : first + size] for first in range(0, len(seeds), size)]
    results = {}
    cpu_s = 0
    with ProcessPoolExecutor(options.processes) as pool:
        for some, seconds in pool.map(simulate, [options.kind] * len(shares), shares):
            results |= some
            cpu_s += seconds
            failed = [seed for seed, violations in some.items() if violations]
            print(f"Seeds {min(some)}-{max(some)}: {len(failed)} have violations. {failed or ''!s:.80}", flush=True)
    report(options.kind, results)
    violated = sum(map(bool, results.values()))
    print(f"\n{len(results):,} {options.kind} in {cpu_s:,.0f} CPU seconds. {violated:,} have violations.")
    return bool(violated)


if __name__ == "__main__":
    sys.exit(main())
