"""A file that Eagle replaced may have been redacted, so no job shows the old one's text again."""

import pytest

from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.sandbox.faults import cosmos_write
from tests import world
from tests.app.demi import App
from tests.support import run, run_until_cut_off


@pytest.mark.parametrize("reconcile", [False, True])
def test_text_that_a_cut_off_delete_took_doesnt_come_back_once_a_redacted_file_is_pushed(current, reconcile):
    id = world.extracted(current)[0]
    redacted = current.eagle.get("Document", id) | {"internalURL": "redacted.pdf"}
    current.eagle.delete("Document", id)
    first = run_until_cut_off(Seed, current, cosmos_write("chunks"), live=True, reconcile=True)
    current.eagle.put("Document", redacted)
    App(current).push_document(redacted)

    rerun = run(Seed, current, live=True, reconcile=reconcile)
    restore = run(Restore, current, run=first.run.folder.path, live=True)
    current.search.run_indexers()

    assert (rerun.result.status, restore.result.status) == ("passed", "passed")
    published = {"s3Key": "redacted.pdf", "isPublished": True, "contentExtracted": False}
    assert world.document(current, id).items() >= published.items()
    assert world.traces(current, id) == (1, 0, 1)
