"""script/check-guards is slow, so this says sooner that its list has fallen behind the code."""

import pytest

from tests.faults.guards import GUARDS, ROOT


@pytest.mark.parametrize("guard", GUARDS, ids=lambda guard: guard.name)
def test_a_guard_is_where_the_list_says_and_its_test_exists(guard):
    path, name = guard.test.split("::")
    source = (ROOT / guard.path).read_text()

    assert guard.removed_from(source) != source
    assert f"def {name.partition('[')[0]}(" in (ROOT / path).read_text()


def test_a_guard_that_has_moved_is_an_error():
    with pytest.raises(LookupError, match="0 times"):
        GUARDS[0].removed_from("")
