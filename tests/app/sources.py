"""What staff do in Eagle and Track. Eagle pushes each change to the app, with a stamp or without, or fails to."""

import json
from enum import Enum
from functools import partial
from pathlib import Path

from tests.app.demi import PUSHED_FIELDS
from tests.app.mirror_rows import CONTAINERS

PUBLISHED = ["sysadmin", "staff", "public"]
UNPUBLISHED = ["sysadmin", "staff"]


class Push(Enum):
    STAMPED = "stamped"
    UNSTAMPED = "unstamped"
    LOST = "lost"


class Eagle:
    def __init__(self, sandbox, app):
        self._service = sandbox.eagle
        self._app = app

    def get(self, dataset, id):
        return self._service.get(dataset, id)

    def save(self, dataset, record, push=Push.LOST):
        self._service.put(dataset, record)
        work = self._app.decisions.work
        for pushed in PUSHED_FIELDS:  # Eagle's newer word outdates its pushes
            work.pop(("documents", record["_id"], pushed), None)
        self._app.decisions.pushed_as_hidden.discard(record["_id"])
        self._push(dataset, record, push)

    def edit(self, dataset, id, push=Push.LOST, **values):
        self.save(dataset, self.get(dataset, id) | values, push)

    def delete(self, dataset, id, push=Push.LOST):
        """Remove a record of any dataset but Project."""
        record = self.get(dataset, id)
        self._service.delete(dataset, id)
        self._push(dataset, record, push, deleted=True)

    def delete_document(self, id, push=Push.LOST):
        self.delete("Document", id, push)

    def delete_project(self, id):
        self._service.delete("Project", id)

    def take_from_demi(self, dataset, row, id):
        """Keep a copy, under an id of Eagle's, of a row that was made in DEMI or ENGAGE. The row learns that id."""
        own = row["sources"][row["sourceSystem"]]
        self._service.put(dataset, own | {"_id": id})
        return self._app.edit(CONTAINERS[dataset], row, eagleId=id)

    def _push(self, dataset, record, push, **options):
        routes = {"Document": self._app.push_document, "Project": self._app.push_project}
        if push is not Push.LOST:
            route = routes.get(dataset) or partial(self._app.mirrors.push, dataset)
            route(record, stamped=push is Push.STAMPED, **options)


class Track:
    """Track's export, which the seed and the app's sync both read."""

    def __init__(self, sandbox):
        self.file = Path(sandbox.variables["TRACK_PROJECTS_FILE"])

    def records(self):
        return json.loads(self.file.read_bytes())

    def replace(self, records):
        self.file.write_text(json.dumps(records))

    def add(self, *records):
        self.replace([*self.records(), *records])

    def edit(self, id, **values):
        self.replace([record | values if record["track_project_id"] == id else record for record in self.records()])

    def remove(self, id):
        self.replace([record for record in self.records() if record["track_project_id"] != id])
