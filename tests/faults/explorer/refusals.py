"""A row, or a whole container, that Cosmos refuses at every write for as long as a run lasts."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from ops.sandbox.faults import cosmos_write
from ops.sandbox.http import Reply
from tests.app.public import ROW, public_view
from tests.faults.checker.runs import Violation

REFUSALS = ("refuse-row", "refuse-container")


@dataclass(frozen=True)
class Refusal:
    container: str
    id: str | None  # None for the whole container

    @classmethod
    def of(cls, fault, request):
        """Build the refusal of this write's first row, or of its container."""
        container = re.search(r"/colls/([^/]+)/docs", unquote(request.path))[1]
        return cls(container, _ids_in(request)[0] if fault == "refuse-row" else None)

    def reply_to(self, request):
        """Return Cosmos's answer if it refuses this request. A batch is atomic, so one bad row fails all of it."""
        if not cosmos_write(self.container)(request):
            return None
        if self.id is None:
            return Reply(403, {"code": "Forbidden", "message": "The identity may not write to this container."})
        ids = _ids_in(request)
        if self.id not in ids:
            return None
        results = [{"statusCode": 424, "requestCharge": 0} for _ in ids]
        results[ids.index(self.id)] = {"statusCode": 400, "requestCharge": 1, "message": "The row is invalid."}
        return Reply(207, results, {"x-ms-request-charge": "1"})

    def narrowings_held_up(self, state, undisturbed, deleted):
        """Yield each row that the public still gets, though an undisturbed run hides it and Cosmos would take that.

        A row that the undisturbed run deletes doesn't count, since no delete follows a failed write.
        """
        for sight in sorted(public_view(state.rows) - public_view(undisturbed.rows)):
            is_refused = sight.container == self.container and self.id in (None, sight.id)
            if sight.route == ROW and not is_refused and sight.id not in deleted:
                yield Violation("let a refused write hold up another narrowing", f"{sight.id} in {sight.container}")


def _ids_in(request):
    return [operation.get("id") or operation["resourceBody"]["id"] for operation in request.json]
