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
_WRITER, _RECONCILE = "ops/clients/cosmos_writer.py", "ops/jobs/seed/reconcile.py"
_RECONCILE_TESTS, _BACKFILL_TESTS = "tests/jobs/seed/test_reconcile.py", "tests/jobs/backfill/test_guards.py"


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


GUARDS = (
    Guard(
        "If-Match on replace",
        _WRITER,
        'without_system_fields(self.row)), {"if_match_etag": self.etag}',
        "without_system_fields(self.row)), {}",
        "tests/jobs/test_list_ids.py::test_a_write_that_lands_meanwhile_survives",
    ),
    Guard(
        "If-Match on delete",
        _WRITER,
        '(self.id,), {"if_match_etag": self.etag}',
        "(self.id,), {}",
        f"{_RECONCILE_TESTS}::test_a_row_that_is_written_to_mid_delete_stays_and_gets_everything_back",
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
        "the ceiling of reconcile",
        _RECONCILE,
        "limit=self._ceilings[container]",
        "limit=surplus",
        f"{_RECONCILE_TESTS}::test_too_many_surplus_projects_stop_the_documents_deletes_too",
    ),
    Guard(
        "the ceiling of restore",
        "ops/jobs/restore/job.py",
        "limit=ceiling(rows, self.parameters.max_surplus)",
        "limit=deletes",
        "tests/jobs/test_restore.py::test_undoing_creates_obeys_the_ceiling_and_needs_search",
    ),
    Guard(
        "the upstream re-check at plan time",
        _RECONCILE,
        'if row["id"] in served:',
        "if False:",
        f"{_RECONCILE_TESTS}::test_a_live_document_that_paging_skipped_is_held",
    ),
    Guard(
        "the upstream re-check at delete time",
        "ops/jobs/seed/applying.py",
        "elif change.row[key] in served:",
        "elif False:",
        f"{_RECONCILE_TESTS}::test_a_document_that_eagle_serves_again_after_the_plan_stays",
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
