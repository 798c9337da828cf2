"""What a run has been told, and so which acts of others it couldn't have known of."""

import re

from tests.app.demi import identity
from tests.app.public import is_update_image
from tests.faults.checker.state import level

_READS_AS_A_NUMBER = re.compile(r"\d+(e\d+)?")


def can_be_asked_for(id):
    """Eagle parses an id that reads as a number, and then never finds it."""
    return not _READS_AS_A_NUMBER.fullmatch(id)


def can_be_denied(document):
    """Whether Eagle's silence about this stored document means anything.

    Excuse: an anonymous search never finds an Update's image, or an id that reads as a number, public or not.
    """
    return not is_update_image(document) and can_be_asked_for(document["id"])


class Knowledge:
    def __init__(self):
        self.met_an_act = False
        self.widened_by_acts = set()  # the id of each row that an act widened or made
        self._listed = set()  # Eagle's ids, since the run began
        self._asked = set()
        self._outdated = {}  # for each id that Eagle changed after the run's last look: whether it had asked by id
        self._touched = set()  # the table and key of each row that an act wrote
        self._acts_by_subject = []  # those changes that were to projects and documents
        self._unseen = []  # those of them that no reply has shown since

    def hear(self, request, reply):
        if request.service == "eagle" and reply.status == 200:
            asked = set(request.query.get("and[_id]", ()))
            records = reply.body if "period" in request.query else reply.body[0]["searchResults"]
            listed = {record["_id"] for record in records}
            self._asked |= asked
            self._listed |= listed
            self._outdated = {id: by_id for id, by_id in self._outdated.items() if id not in asked | listed}
        elif request.service == "cosmos" and self._unseen:
            shown = repr(reply.body)
            self._unseen = [each for each in self._unseen if not each.after or each.after["_etag"][1:-1] not in shown]

    def note_act(self, before, after):
        self.met_an_act = True
        for id in self._listed | self._asked:
            if before.eagle.get(id) != after.eagle.get(id):
                self._outdated[id] = id in self._asked or not can_be_asked_for(id)
        changes = after.changes_since(before)
        self._touched |= {(change.table, change.key) for change in changes}
        written = [change for change in changes if change.after and not change.table.endswith(" index")]
        wider = [each for each in written if not each.before or level(each.after) > level(each.before)]
        self.widened_by_acts |= {each.row["id"] for each in wider}
        registry = [change for change in changes if change.table in ("projects", "documents")]
        self._acts_by_subject += registry
        self._unseen += registry

    def eagle_changed_unheard(self, id, *, by_id):
        """Whether Eagle changed a record after the run's last look at it, and hasn't pushed that to the app.

        Excuse: no write can be made conditional on Eagle, and asking again only moves the gap.
        With `by_id`, a page of the fetch isn't look enough.
        """
        was_pushed = any(identity(change.table, change.row) == id for change in self._acts_by_subject)
        return id in self._outdated and (self._outdated[id] or not by_id) and not was_pushed

    def app_wrote_unseen(self, change, document_id):
        """Whether the app wrote to a project, or to this document, in a way that couldn't stop this write.

        Excuse: an etag guards one row, and an index row has none. The excuse needs the run not to have been shown the
        app's row, and the app not to have changed the etag of ours. The run must still mend the result before it ends.
        """
        if (change.table, change.key) in self._touched and not change.table.endswith(" index"):
            return False
        return self.has_not_seen(document_id)

    def has_not_seen(self, document_id):
        return any(each.table == "projects" or each.row["id"] == document_id for each in self._unseen)

    @property
    def outdated_answers(self):
        """The ids for which a proxy may hold an answer that is no longer true."""
        return sorted(self._outdated)
