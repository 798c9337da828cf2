"""plan.json: what a dry run would PUT, so that a live run can PUT that and nothing else."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from ops.clients.azure import account_name
from ops.demi.definitions_folder import Catalog, read_folder
from ops.errors import Refused
from ops.jobs.rollout.planning import DefinitionPlan, Put
from ops.model.rows import Row
from ops.model.search_definitions import NOUNS, SECRET_PARTS, Kind, SignIn, changes, identity_of, normalized
from ops.runs.files import replace_file
from ops.runs.folder import RunFolder
from ops.runs.result import Result
from ops.runs.run import Run

FILE = "plan.json"
DIGEST_DIGITS = 12
_AGAIN = "Make a new dry run, and review that."


class ReviewedDefinition(BaseModel, frozen=True):
    kind: Kind
    desired: Row
    live: Row | None

    @property
    def name(self) -> str:
        return str(self.desired["name"])


class ReviewedPlan(BaseModel, frozen=True):
    format: Literal[1] = 1
    target: str
    service: str
    definitions: list[ReviewedDefinition]
    datasources: list[str]  # to PUT although they don't differ
    replace_sign_in: bool
    sign_in: SignIn | None
    resets: list[str]

    @classmethod
    def of(cls, run: Run, plan: DefinitionPlan) -> Self:
        return cls(
            target=run.target.key,
            service=account_name(run.target.settings.search_endpoint),
            definitions=[
                ReviewedDefinition(kind=put.kind, desired=_redacted(put.desired), live=_redacted_live(put))
                for put in plan.affected()
            ],
            datasources=list(plan.wanted.forced),
            replace_sign_in=plan.wanted.replace_sign_in,
            sign_in=next((put.sign_in for put in plan.puts if put.sign_in), None),
            resets=[reset.indexer for reset in plan.resets],
        )

    def save(self, folder: Path) -> str:
        """Write the plan into the run folder, and return its digest."""
        content = self.model_dump_json(indent=1).encode()
        replace_file(folder / FILE, content)
        return _digest(content)

    @classmethod
    def open(cls, run: Run, folder: Path, shown: str | None, digest: str | None) -> Self:
        """Read a run folder's plan. Refuses unless it has the digest `shown` in its report, and is for this target."""
        path = folder / FILE
        if shown is None or not path.is_file():
            raise Refused(f"{folder} has no plan. {_AGAIN}")
        content = path.read_bytes()
        found = _digest(content)
        if found != shown:
            raise Refused(f"{path} has the digest {found}, but its report shows {shown}. {_AGAIN}")
        if digest is not None and digest.lower() != found:
            raise Refused(f"The plan in {folder} has the digest {found}, not {digest}. It isn't the one you meant.")
        try:
            plan = cls.model_validate_json(content)
        except ValidationError as error:
            raise Refused(f"{path} isn't a plan that this demi-ops can read. {_AGAIN}") from error
        ours = f"{run.target.key} and the search service {account_name(run.target.settings.search_endpoint)}"
        theirs = f"{plan.target} and the search service {plan.service}"
        if ours != theirs:
            raise Refused(f"The plan in {folder} is for {theirs}, and this run is aimed at {ours}.")
        return plan

    def catalog(self, folder: Path | None) -> Catalog:
        """Return the reviewed definitions. The parts that can contain a secret are read from the folder."""
        catalog: Catalog = {kind: {} for kind in NOUNS}
        for each in self.definitions:
            catalog[each.kind][each.name] = each.desired | _secrets(each, folder)
        return catalog

    def check_against(self, plan: DefinitionPlan) -> None:
        """Refuse unless each live definition is as it was reviewed, or as an earlier run of this plan left it."""
        for each in self.definitions:
            put = plan.compared[each.kind, each.name]
            if not self._expects(each, _redacted_live(put)):
                raise Refused(f"The live {put.title} has changed since the review. {_AGAIN}")
        for reset in plan.resets:
            if reset.indexer not in self.resets:
                raise Refused(f"A reset of {reset.indexer} is now owed, which the review didn't show. {_AGAIN}")

    def _expects(self, reviewed: ReviewedDefinition, now: Row | None) -> bool:
        if now is None:
            return reviewed.live is None
        identities = [identity_of(reviewed.live or {}), *([self.sign_in.identity] if self.sign_in else [])]
        if (identity_of(now) or "").lower() not in [(identity or "").lower() for identity in identities]:
            return False
        return any(not changes(reviewed.kind, now, known) for known in (reviewed.live, reviewed.desired) if known)


def read_review(folder: Path) -> Result:
    result = RunFolder(folder).load()
    if result.job != "rollout" or result.parameters.get("action") != "apply" or result.live:
        raise Refused(f"{folder} isn't a dry run of rollout apply, which is where a plan comes from.")
    if result.status != "passed":
        raise Refused(f"The run in {folder} didn't pass (it is {result.status}), so it has no plan to apply.")
    return result


def _secrets(reviewed: ReviewedDefinition, folder: Path | None) -> Row:
    parts = [part for part in SECRET_PARTS if normalized(reviewed.desired.get(part))]
    in_folder = read_folder(folder)[reviewed.kind].get(reviewed.name, {}) if parts and folder else {}
    for part in parts:
        if _redacted(in_folder).get(part) != reviewed.desired[part]:
            raise Refused(
                f"The plan keeps only a hash of the {part} of {reviewed.name}, since that can contain a secret. "
                "Give --definitions, with a folder that has it as it was reviewed."
            )
    return {part: in_folder[part] for part in parts}


def _redacted_live(put: Put) -> Row | None:
    return put.live and _redacted(normalized(put.live))


def _redacted(definition: Row) -> Row:
    """Replace each part that can contain a secret with its hash."""
    secrets = {part: content for part in SECRET_PARTS if (content := normalized(definition.get(part)))}
    hashes = {part: hashlib.sha256(json.dumps(each, sort_keys=True).encode()) for part, each in secrets.items()}
    return definition | {part: {"sha256": each.hexdigest()} for part, each in hashes.items()}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_DIGITS]
