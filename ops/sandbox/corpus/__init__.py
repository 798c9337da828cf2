"""A synthetic corpus with the quirks of the real sources. The same arguments always give the same records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ops.model.rows import Row
from ops.sandbox.corpus import documents, draw, geography, lists, projects
from ops.sandbox.corpus.engagement import Engagement


@dataclass(frozen=True)
class Corpus:
    documents: int = 600  # that Eagle serves, those without a parent included
    projects: int = 24  # rows of the merged registry
    seed: int = 1
    chunks_per_document: float = 4.0  # the mean over all documents, extracted or not
    largest_project_share: float = 0.2

    def __post_init__(self) -> None:
        if self.projects < 1:
            raise ValueError(f"A corpus needs at least one project, not {self.projects}.")
        for name in ("documents", "seed", "chunks_per_document"):
            if getattr(self, name) < 0:
                raise ValueError(f"A corpus can't have a negative {name}: {getattr(self, name)}.")
        if not 0 <= self.largest_project_share <= 1:
            raise ValueError(f"largest_project_share must be from 0 to 1, not {self.largest_project_share}.")

    def track_projects(self) -> list[Row]:
        return projects.track_records(self.seed, self.projects)

    def eagle_projects(self) -> list[Row]:
        return projects.eagle_records(self.seed, self.projects)

    def notifications(self) -> list[Row]:
        return projects.notifications(self.seed, self.projects)

    def organizations(self) -> list[Row]:
        return projects.organizations()

    def list_items(self) -> list[Row]:
        return lists.items()

    def eagle_documents(self) -> Iterator[Row]:
        parents = documents.Parents(self.eagle_projects(), self.notifications(), self.largest_project_share)
        return (documents.record(self.seed, number, parents) for number in range(self.documents))

    def engagement(self) -> Engagement:
        """The updates, comment periods and comments, of which a corpus of the real size has the real number."""
        share = min(self.documents / draw.REAL_DOCUMENTS, self.projects / draw.REAL_PROJECTS)
        return Engagement(self.seed, share, self.eagle_projects(), self.notifications())

    def boundaries(self) -> dict[str, list[Row]]:
        """The boundary records, by file name."""
        return geography.boundaries(self.seed, self.projects)
