"""script/check-guards is slow, so this says sooner that its list has fallen behind the code."""

import pytest

from tests.faults.guards import GUARDS, ROOT, Guard, guard_names


def test_the_list_has_each_guard_of_the_source_once():
    in_the_source = [name for path in (ROOT / "ops").rglob("*.py") for name in guard_names(path.read_text())]

    assert sorted(in_the_source) == sorted(guard.name for guard in GUARDS)


@pytest.mark.parametrize("guard", GUARDS, ids=lambda guard: guard.name)
def test_a_guards_test_exists(guard):
    path, name = guard.test.split("::")

    assert f"def {name.partition('[')[0]}(" in (ROOT / path).read_text()


@pytest.mark.parametrize(
    ("statement", "without_it"),
    [("if is_sealed(row):\n    skip()", "if False:\n    skip()"), ("renamed = a or b", "renamed = False")],
)
def test_a_guard_is_found_by_its_comment_whatever_its_names(statement, without_it):
    assert Guard("this", "False", "").removed_from(f"# Guard: this\n{statement}\n") == without_it
