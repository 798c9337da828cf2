"""Asking Eagle by id. A row is published only if Eagle serves it now, and deleted only if Eagle has really lost it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from ops.demi.mirrors import ask_about
from ops.demi.same_eagle import SameEagle
from ops.engine.policy import Bounds, Policy
from ops.errors import Failed
from ops.model import acl
from ops.model.deletion import is_being_deleted
from ops.model.exposure import is_public_now
from ops.model.mirrors import follows_eagle
from ops.model.origin import DATASETS, can_be_denied, eagle_id, is_notification_id, is_object_id, is_owned_by_eagle
from ops.model.parents import Parents
from ops.model.planner import Answers
from ops.model.rows import Row
from ops.model.surplus import WhySpared, why_never_deleted
from ops.model.twins import matched_eagle_id
from ops.runs.services import Services


class Proof:
    def __init__(
        self,
        services: Services,
        policy: Policy,
        bounds: Bounds,
        same_eagle: SameEagle,
        projects: Iterable[Row],
        notifications: Iterable[str] | None = None,
    ) -> None:
        """`projects` are the stored ones. `notifications` are those that Eagle serves, if the job has fetched them."""
        self._services = services
        self._policy = policy
        self._bounds = bounds
        self.same_eagle = same_eagle
        self._public_projects = {matched_eagle_id(row) for row in projects if acl.is_public(row.get("read"))}
        self._project_answers: dict[str, Row | None] = {}
        self._notifications = None if notifications is None else set(notifications)
        self._is_notification_cache_stale = False

    def ask(self, container: str, rows: Iterable[Row]) -> Answers:
        """Ask Eagle for these rows by id, past its cache."""
        if container not in DATASETS:
            return ask_about(self._services, container, rows)
        ids = [id for row in rows if (id := eagle_id(container, row))]
        answers = self._services.eagle.look_up(DATASETS[container], ids) if ids else {}
        if container == "projects":
            self._project_answers |= answers
        return answers

    def ask_about_projects_of(self, documents: Iterable[Row], parents: Parents) -> None:
        """Ask Eagle about these documents' projects, each once in a run, so that `has_denied` knows."""
        projects = filter(None, (parents.projects.get(str(row.get("projectId"))) for row in documents))
        self.ask("projects", (row for row in projects if eagle_id("projects", row) not in self._project_answers))

    def has_denied(self, project: Row) -> bool:
        """Say whether Eagle denied the project when this run last asked, and the keep file doesn't name it."""
        id = eagle_id("projects", project)
        is_kept = not self._bounds.keep.isdisjoint({id, project["id"]})
        is_denied = id in self._project_answers and not self._project_answers[str(id)]
        return is_denied and can_be_denied("projects", project) and not is_kept

    def is_notification(self, id: str) -> bool:
        """Say whether a parent without a row in `projects` caps nothing, like a notification that Eagle serves."""
        if not self._policy.widening_needs_proof or id in self._bounds.keep:
            return True
        if not is_object_id(id) or not self._policy.checks_parents_exist:
            return is_notification_id(id)
        # The app has filed some comment periods under their project's Eagle id.
        if (id in self._public_projects and self._project_answers.get(id, True)) or id in self._served_notifications():
            return True
        if self._services.has_cosmos:
            if id in self._published_by_demi:
                return True
            self.same_eagle.require_for_documents()
        return False

    def invalidate_notification_cache(self) -> None:
        self._is_notification_cache_stale = True

    def is_kept(self, document: Row, parents: Parents) -> bool:
        """Say whether the keep file names the document or its project."""
        project_id = document.get("projectId")
        return not self._bounds.keep.isdisjoint((document["id"], project_id, parents.eagle_id_of(project_id)))

    def denied_documents(self, rows: Sequence[Row], parents: Parents) -> list[Row]:
        """Return the documents that Eagle denies while it serves their parent. It hides any child of a hidden one."""

        def is_worth_asking(row: Row) -> bool:
            project = parents.projects.get(str(row.get("projectId")))
            has_hidden_parent = self.has_denied(project) if project else parents.is_missing(row.get("projectId"))
            return can_be_denied("documents", row) and not self.is_kept(row, parents) and not has_hidden_parent

        askable = list(filter(is_worth_asking, rows))
        answers = self.ask("documents", askable)
        unserved = [row for row in askable if not answers[str(eagle_id("documents", row))]]
        hidden_parents = self._hidden_parents({row.get("projectId") for row in unserved}, parents) if unserved else {}
        denied = [row for row in unserved if row.get("projectId") not in hidden_parents]
        if denied:
            self.same_eagle.require_for_documents()
        return denied

    def reasons_not_to_delete(self, container: str, rows: Sequence[Row], parents: Parents) -> dict[str, WhySpared]:
        """Ask Eagle about rows that are to be deleted. Return, by id, why some of them must stay."""
        if not self._policy.delete_needs_proof:
            return {}
        reasons = {row["id"]: reason for row in rows if (reason := why_never_deleted(container, row))}
        askable = [row for row in rows if row["id"] not in reasons]
        answers = self.ask(container, askable)
        reasons |= {row["id"]: WhySpared.STILL_SERVED for row in askable if answers[str(eagle_id(container, row))]}
        if container != "documents":
            return reasons
        # The parents are asked about last, so that one that was unpublished a moment ago is seen to be.
        denied = [row for row in askable if row["id"] not in reasons and not is_being_deleted(row)]
        by_parent = self._reasons_by_parent({row.get("projectId") for row in denied}, parents)
        reasons |= {row["id"]: reason for row in denied if (reason := by_parent.get(row.get("projectId")))}
        if any(row["id"] not in reasons for row in rows):
            self.same_eagle.require_for_documents()
        return reasons

    def _reasons_by_parent(self, ids: set[object], parents: Parents) -> dict[object, WhySpared]:
        # A restore that is cut off can leave documents under a row that it has unlinked.
        unlinked = (id for id in ids if id in parents.projects and not parents.eagle_id_of(id))
        reasons = dict.fromkeys(unlinked, WhySpared.UNLINKED_PARENT)
        for id, ref in self._hidden_parents(ids, parents).items():
            if id in parents.projects and not is_owned_by_eagle("projects", parents.projects[str(id)]):
                reasons[id] = WhySpared.PROJECT_OWNED_BY_DEMI
            elif not self._bounds.include_unpublished and not self._serves_documents_of(ref):
                reasons[id] = WhySpared.HIDDEN_PARENT
        return reasons

    def _hidden_parents(self, ids: set[object], parents: Parents) -> dict[object, str]:
        """Ask Eagle about these parents, and return those that it doesn't serve, each with its Eagle id."""
        projects = {id: parents.projects[str(id)] for id in ids if id in parents.projects}
        answers = self.ask("projects", projects.values())
        self.invalidate_notification_cache()

        def is_served(id: object, ref: str) -> bool:
            return bool(answers.get(ref)) if id in projects else ref in self._served_notifications(must_be_fresh=True)

        refs = {id: ref for id in ids if (ref := parents.eagle_id_of(id))}
        return {id: ref for id, ref in refs.items() if not is_served(id, ref)}

    def _serves_documents_of(self, hidden_parent: str) -> bool:
        """Say whether Eagle serves any document of a hidden parent. Older versions do, so a missing one is deleted."""
        return is_object_id(hidden_parent) and self._services.eagle.has_documents_under(hidden_parent)

    @cached_property
    def _published_by_demi(self) -> set[str]:
        """The public notifications that DEMI has taken over from Eagle, which then has no say in them."""
        notifications = self._services.container("notifications")
        rows = notifications.query("SELECT c.id, c.read, c.sourceSystem FROM c") if notifications.exists() else ()
        return {row["id"] for row in rows if is_public_now(row) and not follows_eagle(row)}

    def _served_notifications(self, *, must_be_fresh: bool = False) -> set[str]:
        if self._notifications is None or self._is_notification_cache_stale:
            try:
                records = self._services.eagle.fetch_all("ProjectNotification", lambda done, total: None)
                self._notifications = {record["_id"] for record in records}
            except Failed:
                if must_be_fresh or self._notifications is None:  # otherwise an outage would hold up the narrowings
                    raise
            self._is_notification_cache_stale = False
        return self._notifications
