"""The registry that each day begins with: the explorer's, and a row of each kind that the rules set apart."""

from ops.jobs.seed import Seed
from tests.app import acl
from tests.faults.explorer import registry
from tests.faults.explorer.exploring import run_earlier, settle
from tests.faults.explorer.registry import (
    ALDER,
    ALDER_1,
    ALDER_2,
    BARE_NOTIFICATION,
    CEDAR,
    CEDAR_1,
    NOTICE_1,
    NOTIFICATION,
)

CEDAR_2, IMAGE = registry.bulk_ids(2, "d0")
NUMERIC = "5" * 24  # Eagle never finds it by id
NATIVE = "made-in-demi"
NEW_DOCUMENTS = registry.bulk_ids(2, "d1")  # that Eagle may gain during the day
UNLINKED_TRACK_ID = 4  # a Track row without a guid, which staff may link to Cedar

# The documents that things happen to, by parent. Birch stays as it is, so that Eagle is always known to be the same.
FAMILIES = {ALDER: (ALDER_1, ALDER_2, NUMERIC), CEDAR: (CEDAR_1, CEDAR_2, IMAGE), NOTIFICATION: (NOTICE_1,)}
PROJECTS = (ALDER, CEDAR)
NOTIFICATIONS = (NOTIFICATION, BARE_NOTIFICATION)


def morning(stage):
    """Fill the stage, and return it saved."""
    settle(stage)
    stage.track.add(registry.track_record(UNLINKED_TRACK_ID, "Cedar in Track", ""))
    registry.upload(stage, CEDAR_2, CEDAR)
    stage.app.extract(stage.app.document(CEDAR_2), chunks_per_page=2)
    registry.upload(stage, IMAGE, CEDAR, documentSource="UPDATE")
    registry.upload(stage, NUMERIC, ALDER)
    native = {"id": NATIVE, "projectId": "1", "sourceSystem": "demi", "displayName": "Made in DEMI", "s3Key": "n.pdf"}
    stage.sandbox.cosmos.put("documents", native | acl.visibility(acl.read_at(acl.PUBLIC)))
    registry.add_comment_period(stage, f"eagle-{CEDAR}", "-of-cedar")
    registry.add_comment_period(stage, NOTIFICATION, "-of-elm")
    registry.add_comment_period(stage, BARE_NOTIFICATION, "-of-fir")
    for parent in FAMILIES:
        registry.publish_news(stage, parent)
    run_earlier(stage, Seed, live=True)
    registry.let_the_indexers_catch_up(stage)
    return stage.save()
