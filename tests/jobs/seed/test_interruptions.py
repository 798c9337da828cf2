"""A review that is stopped in the middle of a step says what it knows, and no more."""

from ops.jobs.reconcile_review import ReconcileReview
from ops.sandbox.faults import after
from tests import world
from tests.support import report, table, variables


def test_a_review_that_is_interrupted_while_it_measures_its_deletes_has_a_report(current):
    gone = world.extracted(current)[:3]
    for id in gone:
        current.eagle.delete("Document", id)
    review = ReconcileReview({}, variables(current))
    current.faults.on(lambda request: request.service == "search", after(lambda: review.run.stop.request("a signal")))

    for step in ReconcileReview.steps():
        getattr(review, step)()

    assert (review.result.status, review.result.step) == ("interrupted", "plan")
    assert len(table(review, "losses")) < len(gone)
    page = report(review)
    assert "<title>Interrupted" in page
    assert all(id in page for id in gone)
