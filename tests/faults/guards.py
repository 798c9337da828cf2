"""Remove each guard in turn, in a scratch copy of the tree, and require that a test then fails.

A guard is the statement under a comment `# Guard: its name`. So it can be moved, and its names changed, freely.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_BACKFILL_TESTS = "tests/jobs/backfill/test_guards.py"
_UNDISTURBED = "tests/faults/test_explorer.py::test_a_run_its_rerun_and_its_restore_keep_every_promise"
_AIMED = "tests/faults/test_explorer.py::test_the_promises_hold_where_a_rule_is_all_that_keeps_them"


@dataclass(frozen=True)
class Guard:
    name: str
    without: str  # takes the place of the statement's condition, or else of its value
    test: str

    def find(self, tree):
        """Return the file that has this guard."""
        files = [path for path in (tree / "ops").rglob("*.py") if self.name in guard_names(path.read_text())]
        if len(files) != 1:
            raise LookupError(f"{len(files)} files have the comment '# Guard: {self.name}', where one should.")
        return files[0]

    def removed_from(self, source):
        comment = source[: source.index(f"# Guard: {self.name}\n")].count("\n") + 1
        module = ast.parse(source)
        statement = next(node for node in ast.walk(module) if isinstance(node, ast.stmt) and node.lineno == comment + 1)
        part = "test" if isinstance(statement, ast.If) else "value"
        setattr(statement, part, ast.parse(self.without, mode="eval").body)
        return ast.unparse(module)


def guard_names(source):
    return re.findall(r"^ *# Guard: (.+)$", source, re.MULTILINE)


_ALWAYS = '"IS_DEFINED(c.id)"'
GUARDS = (
    # The engine's six rules, whose loss the explorer's sample must notice.
    Guard("sealed rows", "False", f"{_UNDISTURBED}[list-ids]"),
    Guard("proof before publishing", "False", f"{_UNDISTURBED}[restore-delete]"),
    Guard("denied documents before a project opens", "[]", f"{_UNDISTURBED}[restore-narrowing]"),
    Guard("a project's other children", "False", f"{_UNDISTURBED}[delete-and-narrow]"),
    Guard("the ceiling", "5000", f"{_UNDISTURBED}[too-many-deletes]"),
    Guard("any run finishes a delete", "False", f"{_AIMED}[anyone finishes a delete]"),
    Guard("any run finishes a re-stamp", "None", f"{_AIMED}[a patch's rerun finishes a re-stamp]"),
    Guard("If-Match on replace", "{}", f"{_AIMED}[a write is conditional]"),
    Guard("reading our own writes", "False", f"{_UNDISTURBED}[delete]"),
    # The lesser guards.
    Guard("If-Match on delete", "{}", f"{_AIMED}[a delete is conditional]"),
    Guard(
        "If-Match on patch",
        "{}",
        "tests/faults/test_known_faults.py::test_a_token_that_the_app_raises_just_before_ours_isnt_set_back",
    ),
    Guard(
        "a newer stamp stays",
        _ALWAYS,
        f"{_BACKFILL_TESTS}::test_a_retry_after_a_429_keeps_its_guard_so_a_newer_stamp_survives_and_the_rest_is_patched",
    ),
    Guard(
        "a higher version stays",
        _ALWAYS,
        f"{_BACKFILL_TESTS}::test_a_higher_version_that_arrives_mid_walk_is_not_stamped_over",
    ),
    Guard("the flag's token", _ALWAYS, f"{_BACKFILL_TESTS}::test_a_flag_raised_again_mid_walk_is_left_to_its_writer"),
    Guard(
        "asking Eagle again before a delete",
        "{}",
        "tests/jobs/seed/test_reconcile.py::test_a_document_that_eagle_serves_again_after_the_plan_stays",
    ),
    Guard("new text is taken back", "False", f"{_AIMED}[a takedown stops a recovery]"),
    Guard("the selectors", "True", f"{_UNDISTURBED}[struck-under-a-narrowing]"),
    Guard("the ceiling on index deletes", "None", f"{_UNDISTURBED}[too-many-index-rows]"),
    Guard(
        "the same Eagle before hiding",
        "False",
        "tests/engine/test_denials.py::test_a_scoped_run_neither_hides_nor_deletes_on_the_word_of_another_eagle[False]",
    ),
    Guard(
        "a reviewed row is written whole",
        "True",
        "tests/jobs/seed/test_reviewed_plans.py::test_a_row_waits_whole_if_part_of_its_change_wasnt_reviewed",
    ),
    Guard(
        "the last copy of text",
        "{}",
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
    path = guard.find(tree)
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
                guard.find(tree)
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
