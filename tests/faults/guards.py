"""Remove each guard in turn, in a scratch copy of the tree, and require that a test then fails."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_WRITER = "ops/clients/cosmos_writer.py"
_BACKFILL_TESTS = "tests/jobs/backfill/test_guards.py"
_UNDISTURBED = "tests/faults/test_explorer.py::test_a_run_its_rerun_and_its_restore_keep_every_promise"
_AIMED = "tests/faults/test_explorer.py::test_the_promises_hold_where_a_rule_is_all_that_keeps_them"


@dataclass(frozen=True)
class Guard:
    name: str
    path: str
    code: str
    without: str
    test: str

    def removed_from(self, source):
        if (found := source.count(self.code)) != 1:
            raise LookupError(f"{self.name}: {self.path} has {self.code!r} {found} times, not once. Update the guard.")
        return source.replace(self.code, self.without)


# The engine's six rules, whose loss the explorer's sample must notice.
RULES = (
    Guard(
        "rule 1, on sealed rows",
        "ops/engine/rules.py",
        "if _writes_a_sealed_row(change):",
        "if False:",
        f"{_UNDISTURBED}[list-ids]",
    ),
    Guard(
        "rule 2, proof before publishing",
        "ops/engine/rules.py",
        "moves_back) and is_eagles(change.container, change.row)",
        "moves_back) and False",
        f"{_UNDISTURBED}[restore-delete]",
    ),
    Guard(
        "rule 3, for denied documents",
        "ops/engine/hiding.py",
        "if _is_denied_under(parents, row, ",
        "if False and _is_denied_under(parents, row, ",
        f"{_UNDISTURBED}[restore-narrowing]",
    ),
    Guard(
        "rule 3, for a project's other children",
        "ops/engine/hiding.py",
        "if project_ids:",
        "if False:",
        f"{_UNDISTURBED}[delete-and-narrow]",
    ),
    Guard(
        "rule 4, the ceiling",
        "ops/model/ceiling.py",
        "CEILING_FLOOR = 50",
        "CEILING_FLOOR = 5000",
        f"{_UNDISTURBED}[too-many-deletes]",
    ),
    Guard(
        "rule 5, for a delete",
        "ops/model/deletion.py",
        "return MARK in row",
        "return False",
        f"{_AIMED}[anyone finishes a delete]",
    ),
    Guard(
        "rule 5, for a re-stamp",
        "ops/engine/draft.py",
        "            self._follow_up_flags()\n",
        "",
        f"{_AIMED}[a patch's rerun finishes a re-stamp]",
    ),
    Guard(
        "rule 6, for a write's condition",
        _WRITER,
        'without_system_fields(self.row)), {"if_match_etag": self.etag}',
        "without_system_fields(self.row)), {}",
        f"{_AIMED}[a write is conditional]",
    ),
    Guard(
        "rule 6, for reading our own writes",
        "ops/clients/cosmos.py",
        "_keep_session_token(self, headers: Mapping[str, str]) -> None:\n",
        "_keep_session_token(self, headers: Mapping[str, str]) -> None:\n        return\n",
        f"{_UNDISTURBED}[delete]",
    ),
)

GUARDS = (
    *RULES,
    Guard(
        "If-Match on delete",
        _WRITER,
        '(self.id,), {"if_match_etag": self.etag}',
        "(self.id,), {}",
        f"{_AIMED}[a delete is conditional]",
    ),
    Guard(
        "If-Match on patch",
        _WRITER,
        '{"if_match_etag": self.etag, "filter_predicate"',
        '{"filter_predicate"',
        "tests/faults/test_known_faults.py::test_a_token_that_the_app_raises_just_before_ours_isnt_set_back",
    ),
    Guard(
        "the stamp condition",
        "ops/engine/stamping/patches.py",
        "({not_newer}) AND ({not_ahead})",
        "{not_ahead}",
        f"{_BACKFILL_TESTS}::test_a_retry_after_a_429_keeps_its_guard_so_a_newer_stamp_survives_and_the_rest_is_patched",
    ),
    Guard(
        "the version condition",
        "ops/engine/stamping/patches.py",
        "({not_newer}) AND ({not_ahead})",
        "{not_newer}",
        f"{_BACKFILL_TESTS}::test_a_higher_version_that_arrives_mid_walk_is_not_stamped_over",
    ),
    Guard(
        "the flag token",
        "ops/engine/stamping/flags.py",
        "c.parentFieldsPendingAt = {literal(token)}",
        "IS_DEFINED(c.id)",
        f"{_BACKFILL_TESTS}::test_a_flag_raised_again_mid_walk_is_left_to_its_writer",
    ),
    Guard(
        "the upstream re-check before a delete",
        "ops/engine/deleting.py",
        "return session.proof.objections(batch[0].container, rows, parents)",
        "return {}",
        "tests/jobs/seed/test_reconcile.py::test_a_document_that_eagle_serves_again_after_the_plan_stays",
    ),
    Guard(
        "the selection filter",
        "ops/engine/rules.py",
        "if selection.is_everything:",
        "if True:",
        f"{_UNDISTURBED}[struck-under-a-narrowing]",
    ),
    Guard(
        "the ceiling on index deletes",
        "ops/engine/draft.py",
        'self.plan.drop_repairs("unindex", container)',
        "pass",
        f"{_UNDISTURBED}[too-many-index-rows]",
    ),
    Guard(
        "the same Eagle before a hiding",
        "ops/engine/same_eagle.py",
        "            self._judge_a_sample()",
        "            return",
        "tests/engine/test_denials.py::test_a_scoped_run_neither_hides_nor_deletes_on_the_word_of_another_eagle[False]",
    ),
    Guard(
        "a reviewed row whole",
        "ops/model/approval.py",
        "return has_shown_values and (",
        "return (",
        "tests/jobs/seed/test_reviewed_plans.py::test_a_row_waits_whole_if_part_of_its_change_wasnt_reviewed",
    ),
    Guard(
        "the last copy of text",
        "ops/engine/orphans.py",
        'if lacks_text(row, counts[row["id"]])',
        "if False",
        "tests/engine/test_text.py::test_the_backfill_keeps_the_last_copy_of_lost_chunks_and_says_how_to_get_them_back[all]",
    ),
)


def _pytest(tree, *tests):
    # Without bytecode, since Python can miss a source file's second change within a second.
    env = os.environ | {"PYTHONPATH": str(tree), "PYTHONDONTWRITEBYTECODE": "1"}
    arguments = [sys.executable, "-m", "pytest", "--quiet", "--exitfirst", "--show-capture=no", *tests]
    return subprocess.run(arguments, cwd=tree, env=env, capture_output=True, text=True)


def _is_missed(guard, tree):
    """Whether its test fails without it. An error, as from code that no longer runs, doesn't count."""
    path = tree / guard.path
    source = path.read_text()
    path.write_text(guard.removed_from(source))
    outcome = _pytest(tree, guard.test)
    path.write_text(source)
    return outcome.returncode == pytest.ExitCode.TESTS_FAILED and f"FAILED {guard.test}" in outcome.stdout


def main():
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        for name in ("ops", "tests"):
            shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", tree)
        try:
            for guard in GUARDS:
                guard.removed_from((tree / guard.path).read_text())
        except LookupError as error:
            return str(error)
        if (intact := _pytest(tree, *(guard.test for guard in GUARDS))).returncode:
            return f"{intact.stdout}{intact.stderr}The tests must pass with every guard in place."
        unnoticed = 0
        for guard in GUARDS:
            is_missed = _is_missed(guard, tree)
            unnoticed += not is_missed
            print(f"Without {guard.name}, {guard.test} {'fails' if is_missed else 'DOES NOT FAIL'}.", flush=True)
    print(f"{len(GUARDS) - unnoticed} of {len(GUARDS)} guards are held by a test.")
    return bool(unnoticed)


if __name__ == "__main__":
    sys.exit(main())
