"""Which rows a run's selectors and its keep file name. A name stands for its row and for all that is under it."""

from pathlib import Path

from tests.app.demi import identity
from tests.faults.checker.state import CHILDREN


class Scope:
    def __init__(self, parameters, earlier_states):
        self._earlier_states = earlier_states
        self._chosen = _names(parameters.get("project")) | _names(parameters.get("ids"))
        self._excluded = _names(parameters.get("exclude"))
        self._kept = _names(parameters.get("keep_ids"))

    @property
    def is_everything(self):
        return not self._chosen and not self._excluded

    def leaves_out(self, id, state):
        if self.is_everything:
            return False
        names = self._names_of(id, state)
        return bool(names & self._excluded or (self._chosen and not names & self._chosen))

    def keeps(self, id, state):
        return bool(self._kept and self._kept & self._names_of(id, state))

    def _names_of(self, id, state):
        return set().union(*(lineage(id, each) for each in (*self._earlier_states, state)))


def _names(given):
    """Read a list such as "a,b", or a file with an id on each line."""
    text = str(given or "")
    return set(Path(text).read_text().split() if "/" in text else filter(None, text.split(",")))


def lineage(id, state):
    """Return every name that stands for this id: its own, its parents', and those of the rows of one Eagle project."""
    parents = {state.eagle.get(id, {}).get("project")}
    parents |= {row.get("projectId") for row in state.find("documents", id)}
    parents.add(state.tables["documents index"].get(id, {}).get("projectId"))
    parents |= {row.get("projectId") for row in state.rows("chunks index") if row["documentId"] == id}
    for table in (*CHILDREN, "updates"):
        if row := state.tables[table].get(id):
            parents.add((state.parent(table, row) or {}).get("id") or row.get("projectId"))
    project = state.tables["projects"].get(id)
    eagle_id = identity("projects", project) if project else id
    names = {id, eagle_id, *(row["id"] for row in state.find("projects", eagle_id))}
    names |= {state.tables["projects index"].get(id, {}).get("legacyEagleId")} - {None}  # as search still has it
    return names.union(*(lineage(parent, state) for parent in parents - {None}))
