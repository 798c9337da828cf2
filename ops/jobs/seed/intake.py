"""Eagle's documents as their pages arrive: each is built into a row, and measured against the known source facts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from ops.engine.describe import SEALED
from ops.jobs.seed.shapes import Shapes
from ops.jobs.seed.work import Work
from ops.model import acl
from ops.model.documents import LIST_FIELDS, build_document, parent_ref
from ops.model.registry import Registry
from ops.model.rows import BadRecord, Row
from ops.runs.run import Run


class Intake:
    def __init__(self, work: Work, registry: Registry, labels: Mapping[str, str], notifications: set[str]) -> None:
        self._work, self._registry, self._labels, self._notifications = work, registry, labels, notifications
        self.clear()

    def clear(self) -> None:
        self._work.forget_fetched()
        self._facts: Counter[str] = Counter()
        self._dropped: list[tuple[str, str, str]] = []
        self.unusable: list[tuple[str, str]] = []
        self._unresolved: Counter[tuple[str, str]] = Counter()

    def __len__(self) -> int:
        return self._facts["documents"]

    def add(self, records: Sequence[Row]) -> None:
        by_id = {record["_id"]: record for record in records}
        outcomes = {id: self._build(record) for id, record in by_id.items()}
        repeated = self._work.add_fetched({id: built for id, (built, _) in outcomes.items()})
        for id, (built, problem) in outcomes.items():
            if id in repeated:
                continue
            record = by_id[id]
            self._measure(record, built)
            if problem:
                self.unusable.append((id, problem))
            elif built is None:
                name = str(record.get("displayName") or record.get("documentFileName") or "")
                self._dropped.append((id, name, parent_ref(record) or "(none)"))

    def _build(self, record: Row) -> tuple[Row | None, str | None]:
        """The row, or why there can't be one. Neither, for a document without a parent."""
        if not (project_id := self._registry.parent_of(parent_ref(record))):
            return None, None
        try:
            return build_document(record, project_id, self._labels), None
        except BadRecord as error:
            return None, str(error)

    def _measure(self, record: Row, built: Row | None) -> None:
        facts = self._facts
        facts["documents"] += 1
        facts["s3KeyNull"] += record.get("s3Key") is None
        facts["withoutFileKey"] += not record.get("internalURL")
        facts["sizeAsString"] += isinstance(record.get("internalSize"), str)
        facts["contentExtracted"] += record.get("contentExtracted") is True
        facts["withoutName"] += not (record.get("displayName") or record.get("documentFileName"))
        if acl.is_public(record.get("read")):
            facts["publicByRead"] += 1
            facts["publicAndFlagged"] += record.get("isPublished") is True
        if built:
            facts["underNotification"] += built["projectId"] in self._notifications
            for field, id_field in LIST_FIELDS.items():
                if built[id_field] and built[id_field] not in self._labels:
                    self._unresolved[field, built[id_field]] += 1

    def check_shape(self, shapes: Shapes) -> None:
        lacking = {
            "a parent in the registry": len(self._dropped),
            "internalURL": self._facts["withoutFileKey"],
            "a name": self._facts["withoutName"],
            "a public read[]": len(self) - self._facts["publicByRead"],
        }
        for what, count in lacking.items():
            shapes.note("Eagle's Document", what, count, len(self))

    def report(self, run: Run, sealed: set[str]) -> None:
        """Once the fetch is whole, since a walk may be repeated."""
        parent_refs = Counter(ref for _, _, ref in self._dropped)
        run.result.details["facts"] |= {
            **self._facts,
            "dropped": len(self._dropped),
            "droppedParentRefs": len(parent_refs),
            "unresolvedRefs": self._unresolved.total(),
            "listItems": len(self._labels),
        }
        run.result.counters["documents"] |= {"fetched": len(self), "dropped": len(self._dropped)}
        dropped = run.table("dropped", "Documents dropped for want of a parent", ("Id", "Name", "Parent ref"))
        for id, name, ref in self._dropped:
            dropped.add(id, SEALED if id in sealed else name, ref)
        for ref, count in parent_refs.most_common():
            run.table("dropped_parents", "The parents that they name", ("Parent ref", "Documents")).add(ref, count)
        columns = ("Field", "Ref", "Documents")
        for (field, ref), count in self._unresolved.most_common():
            run.table("unresolved_refs", "List refs that keep their raw id", columns).add(field, ref, count)
