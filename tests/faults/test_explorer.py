"""A sample of the interleavings, chosen to notice the loss of any rule of the engine. script/explore runs them all."""

from functools import cache
from random import Random

import pytest

from ops.sandbox.faults import any_write, cosmos_query, cosmos_write, eagle_lookup, eagle_page, search_write
from tests.faults.explorer.exploring import Exploration, Interleaving, settle
from tests.faults.explorer.scenarios import SCENARIOS
from tests.faults.explorer.stage import Stage

FIRST = slice(1)
LAST = slice(-1, None)
EACH = slice(None)

# Each differs little from another scenario, or has its own run in test_refusals.py or test_simulation.py.
ONLY_IN_THE_SCRIPT = {
    "create-under-an-eagle-only-project",
    "move-of-a-held-document",
    "corrected-guid",
    "hide-everywhere",
    "denied-under-a-hold",
    "later-eagle-deletes",
}

# A scenario, which of the requests that match, and the fault and the act to try at those.
AIMED = {
    "a seal stops a write": ("edit", FIRST, cosmos_write("documents"), None, "seal-document"),
    "an old copy follows a seal": ("move", FIRST, cosmos_write("documents"), "kill", "seal-document"),
    "Eagle is asked before a widening": ("republish-document", FIRST, eagle_lookup(), None, "hide-document-unpushed"),
    "Eagle is asked after a conflict": (
        "republish-document",
        FIRST,
        cosmos_write("documents"),
        None,
        "hide-document-unstamped",
    ),
    "a project is asked for too": ("republish-project", FIRST, eagle_page("Document"), None, "hide-project-unpushed"),
    "a takedown reaches a new row": ("create", FIRST, cosmos_write("documents"), None, "take-down-project"),
    "anyone finishes a delete": ("delete", EACH, any_write(), "kill", None),
    "anyone finishes a narrowing": ("narrow", EACH, cosmos_write("documents"), "kill", None),
    "anyone finishes a re-stamp": ("edit", FIRST, cosmos_write("documents"), "kill", None),
    "a push drops nothing that is owed": ("edit", FIRST, cosmos_write("documents"), "kill", "publish-document"),
    "a delete that is called off gives its text back": (
        "delete",
        FIRST,
        search_write("chunks"),
        "kill",
        "publish-document-unpushed",
    ),
    "or says whose journal has it": ("delete", FIRST, cosmos_write("chunks"), "kill", "publish-document-unpushed"),
    "a hold stops a repair's raising of chunks": (
        "verify-shows-text",
        FIRST,
        cosmos_write(),
        None,
        "take-down-document",
    ),
    "a rerun hides the second copy": ("denied-with-two-copies", FIRST, cosmos_write("documents"), "kill", None),
    "a rerun clears an emptied description": ("patch-empties-description", FIRST, cosmos_write(), "kill", None),
    "a patch's rerun finishes a re-stamp": ("patch-documents", FIRST, cosmos_write("documents"), "kill", None),
    "a rerun finishes a takedown": ("takedown-of-a-project", FIRST, cosmos_write("projects"), "kill", None),
    "a takedown outlasts a publication": (
        "republish-document",
        FIRST,
        cosmos_write("documents"),
        None,
        "takedown-of-the-document",
    ),
    "and a move": ("move", EACH, cosmos_write("documents"), None, "takedown-of-the-document"),
    "and a first link": ("twin", FIRST, cosmos_write("projects"), None, "takedown-of-the-project"),
    "a denial of its project is remembered": ("reviewed-plan", LAST, eagle_page("List"), None, "hide-project-unpushed"),
    "a lagging replica hides no child": ("restore-publication", FIRST, cosmos_write(), None, "publish-project"),
    "a delete is conditional": ("delete", LAST, cosmos_write("documents"), None, "publish-document"),
    "a late edit leaves its twin": ("twin", FIRST, cosmos_write("projects"), None, "edit-project"),
    "a move that meets the app's ends in one copy": ("move", FIRST, cosmos_write("documents"), None, "move-document"),
    "so does a create": ("create-under-an-eagle-only-project", FIRST, cosmos_write("documents"), None, "move-document"),
    "a cap counts after a call-off": ("delete-project", LAST, cosmos_write("documents"), None, "publish-document"),
    "and a restore's move": ("restore-move", FIRST, cosmos_write("documents"), None, "move-document"),
    "a hold stops a move's chunks": (
        "move-out-of-hiding",
        FIRST,
        cosmos_write("documents"),
        None,
        "take-down-document",
    ),
    "a project outlives a late document": ("delete-project", LAST, cosmos_write("projects"), None, "publish-document"),
    "a dropped document loses its mark": (
        "delete-project",
        FIRST,
        cosmos_write("chunks"),
        "kill",
        "publish-document-unpushed",
    ),
    "a write is conditional": ("edit", FIRST, cosmos_write("documents"), None, "extract-document"),
    "a write counts when it lands": ("move", EACH, cosmos_write("documents"), "outage", None),
    "a write without an answer is said": ("edit", FIRST, cosmos_write(), "lost-reply-then-outage", None),
    "a row that comes back is indexed again": ("verify-empties-search", FIRST, any_write(), None, "publish-project"),
    "a struck row's cap doesn't outlast a publication in search": (
        "struck-under-a-narrowing",
        FIRST,
        search_write("documents"),
        None,
        "publish-project",
    ),
    "nor a seal": ("struck-under-a-narrowing", FIRST, search_write("documents"), None, "seal-document"),
    "a struck row's cap is taken back if it moves": (
        "struck-under-an-opening",
        FIRST,
        cosmos_write("documents"),
        None,
        "move-document",
    ),
    "a takedown stops a recovery": ("recover", FIRST, cosmos_write("chunks"), None, "take-down-document"),
    "and so does an extraction": ("recover-unclaimed", FIRST, cosmos_write("chunks"), None, "extract-document"),
    "an undo spares a new extraction": ("restore-recovery", EACH, cosmos_write("chunks"), None, "extract-document"),
    "a backup saves what is extracted meanwhile": (
        "first-backup",
        FIRST,
        cosmos_query("chunks"),
        None,
        "extract-document",
    ),
    "an index row comes back no wider than its chunk": (
        "delete-project",
        FIRST,
        cosmos_write("documents"),
        "kill",
        "take-down-document",
    ),
    "a release spares the text": ("takedown-of-a-document", FIRST, cosmos_write("chunks"), None, "release-document"),
    "a rerun raises no child of a project that Eagle has hidden since": (
        "restore-narrowing",
        FIRST,
        cosmos_write("groups"),
        "kill",
        "hide-project-unpushed",
    ),
    "a read sees the run's own writes": ("delete", EACH, cosmos_write(), "lost-reply", None),
}


@pytest.fixture(scope="module")
def exploration_of():
    with Stage() as stage:
        settled = cache(lambda: settle(stage))  # within a test, so that a first seed that goes wrong fails it
        yield cache(lambda name: Exploration(stage, settled(), SCENARIOS[name]))


def violations(exploration, interleavings):
    assert interleavings
    return [
        f"script/explore --replay {interleaving}: a {violation.kind}: {violation.detail}"
        for interleaving in interleavings
        for violation in exploration.explore(interleaving)
    ]


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name not in ONLY_IN_THE_SCRIPT])
def test_a_run_its_rerun_and_its_restore_keep_every_promise(exploration_of, name):
    assert violations(exploration_of(name), [Interleaving(name)]) == []


@pytest.mark.parametrize("aim", AIMED)
def test_the_promises_hold_where_a_rule_is_all_that_keeps_them(exploration_of, aim):
    name, which, match, fault, act = AIMED[aim]
    exploration = exploration_of(name)
    moments = [at for at, request in enumerate(exploration.requests) if match(request)][which]
    assert violations(exploration, [Interleaving(name, at, fault, act) for at in moments]) == []


@pytest.mark.parametrize("name", Random(1).sample(list(SCENARIOS), 2))
def test_the_promises_hold_at_a_random_moment(exploration_of, name):
    exploration = exploration_of(name)
    assert violations(exploration, [Random(name).choice(list(exploration.interleavings()))]) == []


def test_an_interleaving_is_replayed_from_its_name_with_the_same_requests(exploration_of):
    exploration = exploration_of("move")
    interleaving = [each for each in exploration.interleavings() if each.fault and each.act == "seal-document"][-1]
    first, second = [], []

    exploration.explore(interleaving, first)
    exploration.explore(Interleaving.parse(str(interleaving)), second)

    assert first == second
    assert {"     *** seal-document", "  => running.  "} <= set(first)
