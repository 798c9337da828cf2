"""Write delete events to DEMI's audit trail, through the Azure Monitor ingestion API."""

from __future__ import annotations

from datetime import UTC, datetime
from uuid import uuid4

from azure.core.credentials import TokenCredential

from ops.clients.azure import plain_errors
from ops.clients.web import Web
from ops.model.rows import timestamp

SCOPE = "https://monitor.azure.com/.default"
STREAM = "Custom-DemiAudit_CL"


class AuditTrail:
    def __init__(
        self, web: Web, endpoint: str, rule: str, environment: str, credential: TokenCredential | None
    ) -> None:
        self._web, self._environment, self._credential = web, environment, credential
        self._url = f"{endpoint}/dataCollectionRules/{rule}/streams/{STREAM}?api-version=2023-01-01"

    def record_delete(self, kind: str, id: str, project_id: object, *, succeeded: bool, source: str) -> None:
        event = {
            "TimeGenerated": timestamp(datetime.now(UTC)),
            "EventId": str(uuid4()),
            "Action": f"{kind}.delete",
            "Outcome": "success" if succeeded else "failure",
            "TargetType": kind,
            "TargetId": id,
            "ProjectId": project_id,
            "Env": self._environment,
            "Detail": {"source": source},
            **dict.fromkeys(("ActorId", "ActorType"), "anonymous"),
            **dict.fromkeys(("ActorName", "ActorRoles", "SourceIp", "CorrelationId"), ""),
        }
        self._web.send("an audit event", "POST", self._url, json=[event], headers=self._authorization())

    def _authorization(self) -> dict[str, str]:
        if self._credential is None:
            return {}
        with plain_errors("Azure Monitor", "issue a token", "Monitoring Metrics Publisher"):
            return {"Authorization": f"Bearer {self._credential.get_token(SCOPE).token}"}
