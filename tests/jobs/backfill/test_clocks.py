"""Stamps made by clocks that disagree with ours."""

from datetime import UTC, datetime, timedelta

import pytest

from ops.model.rows import timestamp
from ops.sandbox.faults import before, cosmos_write
from tests.support import table

OLD = "2025-01-01T00:00:00.000Z"
FIVE_MINUTES = 300


def in_seconds(seconds):
    return timestamp(datetime.now(UTC) + timedelta(seconds=seconds))


def counts(job, *names):
    return [job.result.counters[name] for name in names]


@pytest.mark.parametrize("token", [None, OLD])
@pytest.mark.parametrize("is_mid_walk", [False, True])
def test_a_wrong_chunk_stamped_in_the_future_is_left_alone_under_a_raised_flag(demi, token, is_mid_walk):
    def stamp_ahead():
        demi.edit_chunks("a", slice(1), parentStampedAt=ahead)

    ahead = in_seconds(FIVE_MINUTES)
    demi.add("a", stamped=True, token=token)
    demi.edit("a", typeId="map")
    if is_mid_walk:
        demi.faults.on(lambda request: b'"/typeId"' in request.body, before(stamp_ahead))
    else:
        stamp_ahead()
    job = demi.live()
    assert (job.result.status, *counts(job, "skippedNewer", "pendingKept", "pendingCleared")) == ("passed", 1, 1, 0)
    assert [chunk["typeId"] for chunk in demi.chunks("a")] == ["letter", "map"]
    assert demi.document("a")["parentFieldsPending"] is True
    assert table(job, "pending_kept") == [{"Document": "a", "Name": "", "Under": "1", "Stamped at": ahead}]
    assert job.result.next_command == "demi-ops backfill --live --pending --env dev"


def test_a_stamp_from_the_future_does_not_delay_the_hiding_of_a_chunk(demi):
    demi.add("a", stamped=True, token=OLD)
    demi.edit("a", typeId="map", read=["staff"], levelHeldAt=OLD)
    demi.edit_chunks("a", parentStampedAt=in_seconds(FIVE_MINUTES))
    assert counts(demi.live(pending=True), "readsChanged", "pendingKept") == [2, 1]


def test_a_right_chunk_stamped_in_the_future_keeps_no_flag_up_even_under_force(demi):
    demi.add("a", stamped=True, token=OLD)
    demi.edit_chunks("a", parentStampedAt=in_seconds(FIVE_MINUTES))
    assert counts(demi.live(force=True), "skippedNewer", "pendingCleared") == [2, 1]


def test_a_slow_clock_of_ours_does_not_put_an_honest_stamp_in_the_future(demi):
    demi.cosmos.advance(FIVE_MINUTES)
    demi.add("a", stamped=True)
    demi.edit_chunks("a", parentStampedAt=in_seconds(FIVE_MINUTES - 5))
    demi.edit("a", typeId="map")
    assert counts(demi.live(), "patched", "skippedNewer") == [2, 0]
    assert demi.agrees("a")


def test_what_a_fast_clock_left_half_done_is_finished_under_its_token(demi):
    ahead = in_seconds(FIVE_MINUTES)
    demi.add("a", stamped=True, token=ahead)
    demi.edit_chunks("a", slice(1), parentStampedAt=ahead)
    demi.edit("a", typeId="map")
    assert counts(demi.live(pending=True), "patched", "pendingCleared") == [2, 1]
    assert demi.agrees("a")


def test_a_wrong_stamp_that_lands_during_the_walk_is_replaced(demi):
    demi.add("a")
    newer = before(lambda: demi.edit_chunks("a", typeId="map", parentFieldsVersion=1, parentStampedAt=in_seconds(0)))
    demi.faults.on(cosmos_write("chunks"), newer)
    assert counts(demi.live(), "patched", "skippedNewer") == [2, 0]
    assert demi.agrees("a")


def test_a_stamp_that_is_not_text_is_replaced(demi):
    demi.add("a")
    demi.edit_chunks("a", parentStampedAt=1735689600000)
    demi.live()
    assert demi.agrees("a")
