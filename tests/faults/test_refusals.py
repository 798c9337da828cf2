"""Cosmos refuses one row, or a whole container, for as long as a run lasts. script/explore tries every write.

The run must fail and still land its other narrowings, and a rerun must end where an undisturbed run ends.
"""

from functools import cache

import pytest

from ops.sandbox.faults import cosmos_write
from tests.faults.explorer.exploring import Exploration, Interleaving, settle
from tests.faults.explorer.scenarios import SCENARIOS
from tests.faults.explorer.stage import Stage


@pytest.fixture(scope="module")
def exploration_of():
    with Stage() as stage:
        settled = settle(stage)
        yield cache(lambda name: Exploration(stage, settled, SCENARIOS[name]))


@pytest.mark.parametrize(
    ("scenario", "container", "refusal"),
    [
        ("hide-everywhere", "documents", "refuse-row"),
        ("hide-everywhere", "documents", "refuse-container"),
        ("hide-everywhere", "commentPeriods", "refuse-container"),
    ],
)
def test_a_refusal_fails_the_run_and_holds_up_no_other_narrowing(exploration_of, scenario, container, refusal):
    exploration = exploration_of(scenario)
    first_write = next(at for at, request in enumerate(exploration.requests) if cosmos_write(container)(request))
    interleaving = Interleaving(scenario, first_write, refusal)

    assert exploration.explore(interleaving) == [], f"script/explore --replay {interleaving}"
