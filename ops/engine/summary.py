"""The headline and next step of a run that began to write."""

from __future__ import annotations

from collections.abc import Sequence

from ops.engine.session import Session


def summarize_writes(session: Session, job: str, arguments: Sequence[object]) -> None:
    """`arguments` repeat the run."""
    run = session.run
    run.result.headline = session.ledger.headline()
    if run.result.status == "passed":
        run.suggest("Nothing more is needed.")
    elif [gate.name for gate in run.result.failed_gates] == ["chunks_restamped"]:
        run.suggest("The rows are written, but some chunks aren't re-stamped:", "backfill", "--live", "--pending")
    else:
        run.suggest("Running it again is safe, and finishes what is left:", job, *arguments)
