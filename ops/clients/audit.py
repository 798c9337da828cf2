"""Write events to DEMI's audit trail, through the Azure Monitor ingestion API."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import uuid4

from azure.core.credentials import TokenCredential

from ops.clients.azure import plain_errors
from ops.clients.bounded import batched
from ops.clients.web import Web
from ops.model import acl
from ops.model.rows import Row, timestamp

SCOPE = "https://monitor.azure.com/.default"
STREAM = "Custom-DemiAudit_CL"
EVENTS_IN_A_REQUEST = 200  # the API takes 1 MB, and an event with the longest reason has about 4 KB


class Takedown(NamedTuple):
    kind: str
    id: str
    project_id: object
    from_level: int
    to_level: int


class AuditTrail:
    def __init__(
        self, web: Web, endpoint: str, rule: str, environment: str, credential: TokenCredential | None
    ) -> None:
        self._web, self._environment, self._credential = web, environment, credential
        self._url = f"{endpoint}/dataCollectionRules/{rule}/streams/{STREAM}?api-version=2023-01-01"

    def record_delete(self, kind: str, id: str, project_id: object, *, succeeded: bool, source: str) -> None:
        event = self._event(f"{kind}.delete", kind, id, project_id, {"source": source})
        self._send([event | {"Outcome": "success" if succeeded else "failure"}])

    def record_takedowns(self, takedowns: Sequence[Takedown], reason: str, operator: str) -> None:
        """Send the events that the app's own level route would."""
        events = (
            self._event(
                "record.takedown" if each.from_level == acl.PUBLIC else "record.narrow",
                each.kind,
                each.id,
                each.project_id,
                {"from": each.from_level, "to": each.to_level, "confirmed": True, "reason": reason},
            )
            | {"ActorId": operator, "ActorName": operator, "ActorType": "demi-ops"}
            for each in takedowns
        )
        for batch in batched(events, EVENTS_IN_A_REQUEST):
            self._send(batch)

    def _event(self, action: str, kind: str, id: str, project_id: object, detail: Row) -> Row:
        return {
            "TimeGenerated": timestamp(datetime.now(UTC)),
            "EventId": str(uuid4()),
            "Action": action,
            "Outcome": "success",
            "TargetType": kind,
            "TargetId": id,
            "ProjectId": project_id,
            "Env": self._environment,
            "Detail": detail,
            **dict.fromkeys(("ActorId", "ActorType"), "anonymous"),
            **dict.fromkeys(("ActorName", "ActorRoles", "SourceIp", "CorrelationId"), ""),
        }

    def _send(self, events: list[Row]) -> None:
        self._web.send("an audit event", "POST", self._url, json=events, headers=self._authorization())

    def _authorization(self) -> dict[str, str]:
        if self._credential is None:
            return {}
        with plain_errors("Azure Monitor", "issue a token", "Monitoring Metrics Publisher"):
            return {"Authorization": f"Bearer {self._credential.get_token(SCOPE).token}"}
