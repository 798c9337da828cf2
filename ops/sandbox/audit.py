"""The Azure Monitor ingestion endpoint that takes DEMI's audit events. It asks for no token."""

from __future__ import annotations

from ops.model.rows import Row
from ops.sandbox.http import Reply, Request

RULE_ID = "dcr-sandbox"

_STREAM_PATH = f"/dataCollectionRules/{RULE_ID}/streams/Custom-DemiAudit_CL"
_MAX_BYTES = 1024 * 1024
# Detail is the only other column, and takes any JSON. Azure would drop an unknown one, and still answer 204.
_TEXT_COLUMNS = frozenset(
    {
        *("TimeGenerated", "EventId", "Action", "Outcome", "Env", "CorrelationId"),
        *("ActorId", "ActorName", "ActorType", "ActorRoles", "SourceIp", "TargetType", "TargetId", "ProjectId"),
    }
)


class AuditService:
    def __init__(self) -> None:
        self.events: list[Row] = []

    def handle(self, request: Request) -> Reply:
        if (request.method, request.path) != ("POST", _STREAM_PATH):
            return _error(404, "No such rule or stream.")
        if request.query.get("api-version") != ["2023-01-01"]:
            return _error(400, "api-version must be 2023-01-01.")
        if len(request.body) > _MAX_BYTES:
            return _error(413, "A call may carry 1 MB at most.")
        try:
            events = request.json
        except ValueError:
            return _error(400, "The body isn't JSON.")
        if not isinstance(events, list) or not all(isinstance(event, dict) for event in events):
            return _error(400, "The body must be an array of objects.")
        for name, value in (column for event in events for column in event.items()):
            if name != "Detail" and (name not in _TEXT_COLUMNS or isinstance(value, list | dict)):
                return _error(400, f"The stream has no column {name} that takes {value!r:.80}.")
        self.events.extend(events)
        return Reply(204)


def _error(status: int, message: str) -> Reply:
    return Reply(status, {"error": {"message": message}})
