"""The gate that Eagle's word must pass before a run hides or deletes on it. Another environment's Eagle denies all."""

from __future__ import annotations

from collections.abc import Callable

from ops.errors import Failed
from ops.model.origin import DATASETS, can_be_denied, eagle_id, should_be_served
from ops.runs.gates import GateCheck
from ops.runs.services import Services

ALWAYS_ALLOWED = 20  # so few unknown rows say nothing about which Eagle this is
SAMPLE_SIZE = 72  # four lookups
_COLUMNS = "c.id, c.eagleId, c.sourceSystem, c.documentSource, c.read"


class SameEagle:
    def __init__(self, services: Services, max_surplus: int | None, record: Callable[[GateCheck], object]) -> None:
        """`record` is called with each gate as it is judged."""
        self._services = services
        self._max_surplus = max_surplus
        self._record = record
        self._failures: dict[str, str] = {}  # of each container that was judged. Empty if it passed

    def judge(self, container: str, public: int, unknown: int, always_allowed: int = ALWAYS_ALLOWED) -> None:
        """Raise if Eagle doesn't know too many (`unknown`) of the container's `public` rows that came from it."""
        remedy = (
            f"These rows probably came from another Eagle than {self._services.eagle.api_base}. Check EAGLE_API_BASE. "
            f"If they are really gone, begin again with --max-surplus {unknown}."
        )
        measure = f"Public {container} that Eagle doesn't know, of {public:,} stored from it"
        limit = max(public // 2, always_allowed, self._max_surplus or 0)
        check = GateCheck("same_eagle", measure, unknown, limit, remedy)
        self._record(check)
        self._failures[container] = check.failure
        self._raise_if_failed(container)

    def require_for_documents(self) -> None:
        """Judge the documents, unless a whole fetch has. The sample is spread over all of them, whatever the scope."""
        # Guard: the same Eagle before hiding
        if "documents" not in self._failures:
            self._judge_a_sample()
        self._raise_if_failed("documents")

    def _judge_a_sample(self) -> None:
        services = self._services
        rows = services.container("documents").query(f"SELECT {_COLUMNS} FROM c WHERE ARRAY_CONTAINS(c.read, 'public')")
        askable = (row for row in rows if should_be_served("documents", row) and can_be_denied("documents", row))
        ids = sorted({str(eagle_id("documents", row)) for row in askable})  # Eagle's ids sort by age
        size = min(SAMPLE_SIZE, len(ids))
        answers = services.eagle.look_up(DATASETS["documents"], (ids[n * len(ids) // size] for n in range(size)))
        unknown = sum(record is None for record in answers.values())
        self.judge("documents", len(ids), unknown and round(unknown * len(ids) / size))

    def _raise_if_failed(self, container: str) -> None:
        if failure := self._failures.get(container):
            raise Failed(failure)
