"""The outage breaker."""

import pytest

from ops.engine.apply.breaker import Breaker
from ops.errors import Failed


@pytest.mark.parametrize(("errors", "is_open"), [(["down", "down"], True), (["down", "", "down"], False)])
def test_it_opens_only_after_failures_in_a_row(errors, is_open):
    breaker = Breaker(2)
    for error in errors:
        breaker.record(error)

    assert breaker.is_open is is_open


def test_once_open_it_raises_the_last_error_until_it_is_reset():
    breaker, calls = Breaker(), []
    breaker.record("down")

    with pytest.raises(Failed, match="down"), breaker.attempt():
        calls.append("while open")
    breaker.reset()
    with breaker.attempt():
        calls.append("after the reset")

    assert calls == ["after the reset"]
