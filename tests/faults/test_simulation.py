"""A few random days, and a few races between two operators. script/simulate runs thousands."""

import re

import pytest

from tests.faults.explorer.stage import Stage
from tests.faults.simulation.day import Day
from tests.faults.simulation.pairs import Races
from tests.faults.simulation.registry import morning

# Each seed reaches what it is named for, until a change to the acts, the steps or the pairs reshuffles them.
DAYS = {
    "a first link that waits": 13,
    "children that a restore withholds": 8,
    "a delete that is killed, and finished by another plan": 235,
    "a size that is corrected": 33,
    "a twin that a restore published, and the undoing of that": 5462,
    "a lost document with an id like a number, under a project that opens": 5562,
    "a seed that finishes a restore's move, and owes its own": 5572,
}
RACES = {
    "the same move": 30,
    "the same delete": 35,
    "a seed against a restore": 24,
    "a move that the other run finishes first": 20265,
}


def without_etags_and_homes(trace):
    return re.sub(r"[0-9a-f]{32}|other-\d+", "", "\n".join(trace))


@pytest.fixture(scope="module")
def stage():
    with Stage() as stage:
        yield stage


@pytest.fixture(scope="module")
def empty_stage(stage):
    return stage.save()


@pytest.fixture(scope="module")
def live_through(stage, empty_stage):
    stage.rewind(empty_stage)
    saved = morning(stage)
    return lambda seed, trace=None: Day(stage, saved, seed, trace).live_through()


@pytest.fixture(scope="module")
def race(stage, empty_stage):
    stage.rewind(empty_stage)
    return Races(stage).race


@pytest.mark.parametrize("seed", DAYS.values(), ids=DAYS)
def test_a_day_keeps_every_promise(live_through, seed):
    assert live_through(seed) == [], f"script/simulate days --replay {seed}"


@pytest.mark.parametrize("seed", RACES.values(), ids=RACES)
def test_two_operators_keep_every_promise(race, seed):
    assert race(seed) == [], f"script/simulate pairs --replay {seed}"


def test_a_day_is_replayed_from_its_seed(live_through):
    first, second = [], []

    live_through(1, first)
    live_through(1, second)

    assert without_etags_and_homes(first) == without_etags_and_homes(second)


def test_a_race_is_replayed_from_its_seed_and_its_runs_take_turns(race):
    first, second = [], []

    race(0, first)
    race(0, second)

    assert first == second
    assert first.count("--- ana") > 2
