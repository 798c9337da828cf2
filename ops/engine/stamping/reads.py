"""Bringing the `read` of a document's chunks into line with the document's."""

from __future__ import annotations

from collections.abc import Collection

from ops.demi.stamps import StampComparer, read_patches
from ops.engine.stamping.patches import Patcher
from ops.runs.tally import Tally

ROUNDS = 4


def align_reads(
    patcher: Patcher, comparer: StampComparer, document_ids: Collection[str], tally: Tally
) -> dict[str, str]:
    """Patch until a fresh look finds every chunk in line. Returns the documents where that failed, with the reason."""
    failures: dict[str, str] = {}
    owed = read_patches(comparer, document_ids)
    for _ in range(ROUNDS):
        for id, patches in owed.items():
            patching = patcher.send(id, patches)
            tally.add(readsChanged=len(patching.landed))
            if patching.failed:
                failures[id] = patching.error
        owed = read_patches(comparer, owed.keys() - failures.keys())
    return failures | dict.fromkeys(owed, "Its read[], or that of its chunks, kept changing.")
