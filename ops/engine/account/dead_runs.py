"""The account of a live run whose process was killed, made by another process from the run's folder."""

from __future__ import annotations

from contextlib import closing

from ops.engine.account.chunk_names import listed_chunk_names
from ops.engine.account.landed import add_journal
from ops.engine.account.lists import Account
from ops.engine.account.wording import landed_headline
from ops.engine.journal import Journal
from ops.engine.outcome import EngineOutcome
from ops.engine.plan.file import Plan
from ops.runs.folder import RunFolder
from ops.runs.result import Result
from ops.runs.tables import Tables


def account_for_dead_run(folder: RunFolder, result: Result, outcome: EngineOutcome) -> None:
    """Give `result` the counts, lists and headline that the run would have ended with. The caller saves it."""
    if outcome.landed is not None:  # it died after its last write
        result.headline = result.headline or landed_headline(outcome.landed, is_certain=False)
        return
    if outcome.planned is None or not Journal.is_in(folder.path):
        return
    with (
        closing(Plan.open(folder.path)) as plan,
        closing(Journal.open(folder.path)) as journal,
        closing(Tables(folder.path, result.tables)) as tables,
    ):
        chunk_names = listed_chunk_names(folder, result)
        account = Account("landed", tables, outcome.planned.actions, outcome.project_names or {}, chunk_names)
        add_journal(account, journal, plan, has_finished=False)
    outcome.landed = account.totals
    outcome.write_into(result)
    result.headline = landed_headline(account.totals, is_certain=False)
