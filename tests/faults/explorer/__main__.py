"""Run the jobs through every interleaving of the scenarios, or through a sample, and report the violations by kind."""

import argparse
import gc
import os
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from random import Random

from tests.faults.explorer.exploring import Exploration, Interleaving, settle
from tests.faults.explorer.scenarios import SCENARIOS
from tests.faults.explorer.stage import Stage


def explore(name, count, seed):
    """Each of a scenario's interleavings with its violations, or `count` of them, and the CPU seconds taken."""
    began = time.process_time()
    gc.freeze()  # or every collection walks the imported modules
    with Stage() as stage:
        exploration = Exploration(stage, settle(stage), SCENARIOS[name])
        undisturbed, *others = exploration.interleavings()
        if count is not None and count <= len(others):
            others = Random(f"{seed} {name}").sample(others, count - 1)
        results = {each: exploration.explore(each) for each in (undisturbed, *others)}
    return results, time.process_time() - began


def replay(interleaving):
    trace = []
    with Stage() as stage:
        violations = Exploration(stage, settle(stage), SCENARIOS[interleaving.scenario]).explore(interleaving, trace)
    print(*trace, f"Violations: {len(violations)}.", sep="\n")
    return bool(violations)


def report(results):
    """One example of each kind in each scenario."""
    by_kind = defaultdict(lambda: defaultdict(dict))
    for interleaving, violations in results.items():
        for violation in violations:
            by_kind[violation.kind][interleaving.scenario].setdefault(interleaving, violation.detail)
    for kind, scenarios in sorted(by_kind.items()):
        print(f"\nA {kind}")
        for _, cases in sorted(scenarios.items()):
            interleaving, detail = next(iter(cases.items()))
            print(f"  {len(cases):5} × script/explore --replay {interleaving}    # {detail:.200}")


def main():
    parser = argparse.ArgumentParser(prog="script/explore", description=__doc__)
    parser.add_argument("--count", type=int, help="at least this many interleavings, where there are (default: all)")
    parser.add_argument("--seed", type=int, default=1, help="chooses the sample")
    parser.add_argument("--only", choices=SCENARIOS, action="append", metavar="SCENARIO", help="may be repeated")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--replay", metavar="INTERLEAVING", help="print one's requests, acts and violations")
    options = parser.parse_args()
    if options.replay:
        try:
            interleaving = Interleaving.parse(options.replay)
        except ValueError as error:
            parser.error(f"--replay takes SCENARIO or SCENARIO:REQUEST:WHAT. {error}")
        if interleaving.scenario not in SCENARIOS:
            parser.error(f"The scenarios are {', '.join(SCENARIOS)}.")
        return replay(interleaving)
    if options.processes < 1 or (options.count is not None and options.count < 1):
        parser.error("--count and --processes must be at least 1")
    names = options.only or list(SCENARIOS)
    each = options.count and -(-options.count // len(names))
    results = {}
    cpu_s = 0
    with ProcessPoolExecutor(options.processes) as pool:
        running = {pool.submit(explore, name, each, options.seed): name for name in names}
        for future in as_completed(running):
            some, seconds = future.result()
            results |= some
            cpu_s += seconds
            failed = [each for each, violations in some.items() if violations]
            first = f", such as {failed[0]}" if failed else ""
            print(f"{running[future]}: {len(failed)} of {len(some)} have violations{first}", flush=True)
    report(results)
    violated = sum(map(bool, results.values()))
    print(f"\n{len(results):,} interleavings in {cpu_s:,.0f} CPU seconds. {violated:,} have violations.")
    return bool(violated)


if __name__ == "__main__":
    sys.exit(main())
