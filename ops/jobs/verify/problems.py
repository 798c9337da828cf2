"""Everything that verify can find, with how bad it is and what mends it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, get_args

from ops.demi.orphans import HOW_TO_GET_TEXT_BACK
from ops.model.earlier_formats import PARKED_HOLDS_ADVICE
from ops.model.relinks import RELINK_ADVICE

Severity = Literal["exposed", "missing", "stale"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Mender = Literal["verify", "seed", "reconcile_review", "rollout", "recover", "person"]


@dataclass(frozen=True)
class Problem:
    code: str
    text: str
    severity: Literal["missing", "stale"] = "stale"  # unless the finding is exposed
    mender: Mender = "verify"
    advice: str = ""  # for a person
    may_expose: bool = False


def _too_visible(code: str, text: str, mender: Mender = "verify", advice: str = "") -> Problem:
    return Problem(code, text, "stale", mender, advice, may_expose=True)


def _for_a_person(code: str, text: str, severity: Literal["missing", "stale"], advice: str) -> Problem:
    return Problem(code, text, severity, "person", advice.rstrip("."))


_RUN_THE_SCRIPT = "Run the app's seed-public-reads.js"

# The sources and the rows
HIDDEN_IN_EAGLE = _too_visible(
    "hidden_in_eagle", "It is more visible than Eagle, or a hold on its twin, allows", "seed"
)
GONE_FROM_EAGLE = _too_visible("gone_from_eagle", "It is public here, and Eagle doesn't serve it", "seed")
MIRROR_GONE_FROM_EAGLE = replace(GONE_FROM_EAGLE, mender="verify")
UNDER_A_HIDDEN_PARENT = _too_visible("under_hidden_parent", "Its project or notification should be hidden", "seed")
UNDER_A_PARENT_THAT_THE_PLAN_HIDES = replace(UNDER_A_HIDDEN_PARENT, mender="verify")
UNCONFIRMED = _too_visible(
    "unconfirmed",
    "Eagle's list lacks it, and Eagle can't be asked for an id that reads as a number",
    "person",
    "Look it up in Eagle's admin. If it is unpublished or gone, take it down, or unpublish it in DEMI's admin",
)
NOT_STORED = Problem("not_stored", "Its source has it, and DEMI doesn't", "missing", "seed")
NOT_MIRRORED = replace(NOT_STORED, mender="person", advice=_RUN_THE_SCRIPT)
SHOWN_IN_EAGLE = Problem("shown_in_eagle", "It is less visible than Eagle allows", "missing", "seed")
MIRROR_SHOWN_IN_EAGLE = replace(SHOWN_IN_EAGLE, mender="person", advice=_RUN_THE_SCRIPT)
NEVER_SEEDED = Problem("never_filled", "None of its source's rows is stored", "missing", "seed")
NEVER_MIRRORED = replace(NEVER_SEEDED, mender="person", advice=_RUN_THE_SCRIPT)
MISFILED = _for_a_person("misfiled", "It isn't filed under its project's row", "missing", _RUN_THE_SCRIPT)
UNSTORABLE = _for_a_person("unstorable", "No row can be made of its record", "missing", "Correct it at its source")
DIFFERS_FROM_EAGLE = Problem("differs_from_eagle", "It differs from its source", mender="seed")
NOT_IN_THE_FILES = _for_a_person(
    "not_in_files", "The boundary files lack it", "stale", "Update BOUNDARIES_DIR, or have the app's owners delete it"
)
FILE_REPLACED = Problem("file_replaced", "Eagle gives it another file key, which needs a review", mender="seed")
RELINK = Problem("relink", "Track gives it another Eagle id, which needs a review", mender="seed")
RELINK_BLOCKED = _for_a_person(
    "relink_blocked", "Track gives it another Eagle id, and no run may", "stale", RELINK_ADVICE
)
RELINK_CUT_OFF = _for_a_person("relink_cut_off", "Its relink was cut off", "stale", PARKED_HOLDS_ADVICE)
SEED_WOULD_FAIL = _for_a_person("seed_would_fail", "A seed would fail a gate", "stale", "Correct the source")

# A row and its parent
WIDER_THAN_PARENT = _too_visible("wider_than_parent", "It is more visible than its parent")
WIDER_THAN_OWN_ACL = _too_visible("wider_than_own_acl", "It is more visible than its own ACL in sources")
USER_WIDER_THAN_OWN_ACL = replace(WIDER_THAN_OWN_ACL, mender="person", advice="Have Eagle push the user again")
WIDER_THAN_COPY = _too_visible("wider_than_copy", "An old copy is more visible than the current one")
DELETED_BUT_SHOWN = _too_visible("deleted_but_shown", "It is soft-deleted, and its read[] is above staff")
AWAITS_CASCADE = _for_a_person(
    "awaits_cascade",
    "Its parent is public again, and the app hasn't raised it",
    "missing",
    "Have staff lower its project's level in DEMI's admin and raise it again, which makes the app cascade",
)
AWAITS_ITS_OWNER = replace(
    AWAITS_CASCADE, advice="The app cascades nothing from a notification. Publish it again in DEMI's admin, or ENGAGE"
)
PUBLISHED_BUT_HIDDEN = Problem("published_but_hidden", "isPublished is true, and read[] isn't public")
PUBLIC_BUT_UNPUBLISHED = Problem("public_but_unpublished", "read[] is public, and isPublished isn't true")
NO_READ = Problem("no_read", "It has no read[]", "missing", "seed")
NO_READ_OF_ITS_OWN = replace(NO_READ, mender="person", advice="Set its level in DEMI")
NO_PARENT = _for_a_person(
    "no_parent", "Its parent has no row", "missing", "Seed its project, or restore the run that deleted that"
)
NO_PARENT_ROW = replace(NO_PARENT, advice="Run the app's seed-public-reads.js, or have the app's owners delete it")
TWO_COPIES = Problem("two_copies", "It has a copy under another project", mender="seed")
DELETE_CUT_OFF = Problem("delete_cut_off", "Its delete was cut off", mender="reconcile_review")
FLAG_STUCK = Problem("flag_stuck", "Its re-stamp was never finished")

# A document and its chunks. Search checks each hit's document, so a chunk by itself exposes nothing.
TEXT_TOO_WIDE = Problem("text_too_wide", "Its chunks are more visible than its hold allows")
SEALED_TEXT = _for_a_person("sealed_text", "It is sealed, and its chunks aren't", "stale", "Have staff seal it again")
TEXT_WITHOUT_ROW = _for_a_person(
    "text_without_row", "It has chunks and no row", "stale", "Seed or restore it, or have the app purge it"
)
TEXT_TOO_NARROW = Problem("text_too_narrow", "Its chunks are less visible than it is", "missing")
NO_TEXT = Problem(
    "no_text", "It is extracted, and lacks chunks", "missing", "recover", HOW_TO_GET_TEXT_BACK.rstrip(".")
)
TEXT_FLAG = Problem("text_flag", "isPublished on its chunks disagrees with their read[]")
STAMPS = Problem("stamps", "Its chunks don't carry its parent fields")

# Cosmos and the indexes. The public is served rows of the projects and documents indexes as they are.
INDEX_WIDER = _too_visible("index_wider", "Its index row is more visible than its row in Cosmos")
INDEX_ONLY = Problem("index_only", "It has an index row, and no row in Cosmos")
PUBLIC_INDEX_ONLY = _too_visible("public_index_only", "It has a public index row, and no row in Cosmos")
NOT_INDEXED = Problem("not_indexed", "It has no index row", "missing")
INDEX_NARROWER = Problem("index_narrower", "Its index row is less visible than its row in Cosmos", "missing")
INDEX_DIFFERS = Problem("index_differs", "Its index row differs from Cosmos")
STOPS_THE_INDEXER = _for_a_person(
    "stops_indexer", "A value doesn't fit its index column", "missing", "Correct it at its source, or with a rule"
)
TEXT_INDEX_WIDER = Problem("text_index_wider", "Rows in the chunks index are more visible than its chunks")
TEXT_INDEX_ONLY = Problem("text_index_only", "Rows in the chunks index have no chunk in Cosmos (orphans)")
TEXT_NOT_INDEXED = Problem("text_not_indexed", "Some of its chunks aren't in the chunks index", "missing")
TEXT_INDEX_NARROWER = Problem(
    "text_index_narrower", "Rows in the chunks index are less visible than its chunks", "missing"
)
TEXT_INDEX_DIFFERS = Problem("text_index_differs", "Rows in the chunks index differ from its chunks")

# An index as a whole
INDEXER = _for_a_person("indexer", "Changes aren't reaching the index", "stale", "Mend it in the search service")
NOT_ROLLED_OUT = Problem("not_rolled_out", "The index lacks the parent fields", mender="rollout")
NAMELESS_ROWS = _for_a_person(
    "nameless_rows", "Some rows name no document or chunk", "stale", "Find what wrote them, and delete them"
)
