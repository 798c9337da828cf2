"""Damage of every kind, planted at random among harmless acts. Nothing here knows the product's rules.

Each kind breaks something that holds as it is planted. So a later one may hide an earlier one, but never the id.
To add a kind, write a function of a row. It returns the ids that it damaged, unless that is just the row's.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from random import Random

import httpx

from ops.sandbox.search.mapping import index_key
from tests.app import acl
from tests.app.sources import PUBLISHED, UNPUBLISHED, Push
from tests.app.values import without
from tests.faults.checker.state import CHILDREN, State, level
from tests.faults.explorer.registry import BIRCH, MAP, REPORT, bulk_ids, document_record, track_record, upload

HANDS = 4  # so many seeds in a row plant every kind between them
HIDDEN = acl.visibility(acl.read_at(acl.STAFF))
SHOWN = acl.visibility(acl.read_at(acl.PUBLIC))
INDEXES = ("projects", "documents", "chunks")
KINDS = []


class When(Enum):
    """The indexers run after each of the first two."""

    LONG_AGO = auto()
    BEFORE_THE_LAST_PULL = auto()
    SINCE = auto()


@dataclass(frozen=True)
class Kind:
    name: str
    plant: Callable
    table: str
    conditions: tuple
    when: When = When.BEFORE_THE_LAST_PULL
    is_harmless: bool = False
    needs_a_person: bool = False
    may_be_excused: bool = False  # by a parent that later damage hides


def kind(table, *conditions, **options):
    """Kinds are planted in the order of this file, each on a row of the table that meets the conditions."""

    def register(plant):
        KINDS.append(Kind(plant.__name__, plant, table, conditions, **options))
        return plant

    return register


class Scene:
    def __init__(self, stage, seed):
        self.stage = stage
        self.app = stage.app
        self.eagle = stage.eagle
        self.cosmos = stage.sandbox.cosmos
        self.search = stage.sandbox.search
        self.random = Random(seed)
        self.damaged = defaultdict(list)  # the kinds, by id
        self.story = []  # each kind that was planted, with its row's id
        self.state = State.of(stage.sandbox)
        self._seed = seed
        self._new_ids = iter(bulk_ids(999, "ee"))
        self._definitions = {}  # as they were before their damage

    def plant(self):
        deck = Random(self._seed // HANDS).sample(KINDS, len(KINDS))
        hand = deck[self._seed % HANDS :: HANDS] + self.random.sample(KINDS, 3)
        for when in When:
            for each in sorted(hand, key=KINDS.index):
                if each.when is when:
                    self._plant(each)
            self.stage.wait(60)
            if when is not When.SINCE:
                self.search.run_indexers()
                self.stage.wait(60)

    def _plant(self, kind):
        self.stage.wait(2)
        self.state = State.of(self.stage.sandbox)
        rows = [row for row in self.state.rows(kind.table) if all(holds(self, row) for holds in kind.conditions)]
        damaged = [row for row in rows if row["id"] in self.damaged]
        if rows:
            row = self.random.choice(damaged if damaged and self.random.random() < 0.5 else rows)
            ids = kind.plant(self, row) or [row["id"]]
            self.story.append((kind.name, row["id"]))
            for id in () if kind.is_harmless else ids:
                self.damaged[id].append(kind)

    def new_id(self):
        return next(self._new_ids)

    def documents_under(self, parent_id, *conditions):
        rows = (row for row in self.state.rows("documents") if row["projectId"] == parent_id)
        return [row["id"] for row in rows if all(holds(self, row) for holds in conditions)]

    def another_project(self, document):
        rows = (row for row in self.state.rows("projects") if row["id"] != document["projectId"])
        return self.random.choice([row for row in rows if plain(self, row) and row["id"] not in self.damaged])

    def some_chunks(self, document):
        chunks = self.state.chunks(document["id"])
        return self.random.sample(chunks, self.random.randint(1, len(chunks)))

    def set_chunks(self, document, values):
        self.cosmos.put_many("chunks", [chunk | values for chunk in self.some_chunks(document)])

    def indexed_chunk(self, document):
        return self.state.tables["chunks index"][self.state.chunks(document["id"])[0]["id"]]

    def redefine(self, path, change):
        definition = self.ask_search("GET", path)
        self._definitions.setdefault(path, definition)
        self.ask_search("PUT", path, change(definition))

    def mend_the_search_service(self):
        """As the person whom verify asks for."""
        self.search.delete("chunks", "nameless")
        for path, definition in self._definitions.items():
            self.ask_search("PUT", path, definition)

    def ask_search(self, method, path, definition=None):
        variables = self.stage.variables
        url = f"{variables['SEARCH_ENDPOINT']}/{path}?api-version=2024-05-01-preview"
        if definition and "credentials" in definition:
            definition = definition | {"credentials": {"connectionString": "<unchanged>"}}
        with httpx.Client(headers={"api-key": variables["SEARCH_KEY"]}) as client:
            reply = client.request(method, url, json=definition)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None


# Conditions on a row


def public(scene, row):
    return level(row) == acl.PUBLIC


def hidden(scene, row):
    return level(row) == acl.STAFF


def unsealed(scene, row):
    return not acl.is_sealed(row)


def writable(scene, row):
    """One row, with a level, that is neither sealed nor deleted."""
    is_alone = len(scene.state.find("documents", row["id"])) < 2
    return is_alone and "read" in row and unsealed(scene, row) and not row.get("isDeleted")


def served(scene, row):
    """Eagle serves it, and a document's parent too."""
    record = scene.state.eagle.get(row["eagleId"])
    ids = [row["eagleId"], record.get("project", row["eagleId"])] if record else [None]
    return all(scene.state.eagle_level(id) == acl.PUBLIC for id in ids)


def unheld(scene, row):
    return not row.get("levelHeldAt")


def plain(scene, row):
    return all(holds(scene, row) for holds in (public, writable, served, unheld))


def untouched(scene, row):
    return scene.damaged.keys().isdisjoint([row["id"], row.get("projectId")])


def with_text(scene, row):
    return bool(row.get("contentExtracted") and scene.state.chunks(row["id"]))


def with_public_text(scene, row):
    return with_text(scene, row) and all(public(scene, chunk) for chunk in scene.state.chunks(row["id"]))


def with_hidden_text(scene, row):
    return with_text(scene, row) and all(hidden(scene, chunk) for chunk in scene.state.chunks(row["id"]))


def unflagged(scene, row):
    return not row.get("parentFieldsPending")


def indexed(scene, row):
    table = "documents index" if "projectId" in row else "projects index"
    chunks = {chunk["id"] for chunk in scene.state.chunks(row["id"])}
    return row["id"] in scene.state.tables[table] and chunks <= scene.state.tables["chunks index"].keys()


def under_a_hidden_parent(table):
    return lambda scene, row: level(scene.state.parent(table, row) or SHOWN) == acl.STAFF


def from_track(scene, row):
    return row["sourceSystem"] == "track"


def only_in_eagle(scene, row):
    return row["sourceSystem"] == "eagle"


def under_a_notification(scene, row):
    return row["projectId"] in scene.state.eagle


# What the app has done, and the indexers have followed

LONG_AGO = {"when": When.LONG_AGO, "is_harmless": True}


@kind("documents", plain, **LONG_AGO)
def a_document_was_taken_down(scene, row):
    scene.app.take_down_document(row, scene.random.choice([acl.TEAM, acl.STAFF, acl.IDIR]))


@kind("documents", writable, **LONG_AGO)
def a_document_was_sealed(scene, row):
    scene.app.seal_document(row)


@kind("documents", plain, **LONG_AGO)
def a_delete_was_pushed(scene, row):
    scene.eagle.delete_document(row["id"], Push.STAMPED)


@kind("documents", plain, **LONG_AGO)
def a_move_was_pushed(scene, row):
    scene.eagle.edit("Document", row["id"], Push.UNSTAMPED, project=scene.another_project(row)["eagleId"])


@kind("projects", plain, **LONG_AGO)
def a_project_was_unpublished(scene, row):
    scene.eagle.edit("Project", row["eagleId"], Push.STAMPED, read=UNPUBLISHED)


# Projects, in Eagle and Track and in Cosmos


@kind("projects", plain)
def eagle_hides_a_project(scene, row):
    scene.eagle.edit("Project", row["eagleId"], read=UNPUBLISHED)
    return [row["id"], *scene.documents_under(row["id"], lambda _, document: level(document) > acl.STAFF)]


@kind("projects", plain)
def eagle_shows_a_project(scene, row):
    scene.eagle.edit("Project", row["eagleId"], Push.UNSTAMPED, read=UNPUBLISHED)
    scene.eagle.edit("Project", row["eagleId"], read=PUBLISHED)
    return [row["id"], *scene.documents_under(row["id"], plain)]


@kind("projects", served, only_in_eagle)
def eagle_renames_a_project(scene, row):
    scene.eagle.edit("Project", row["eagleId"], name=f"Renamed {row['name']}")


@kind("projects", from_track)
def track_edits_a_project(scene, row):
    scene.stage.track.edit(row["trackProjectId"], description="Track's new words.")


@kind("projects")
def track_gains_a_project(scene, row):
    id = 1 + max(record["track_project_id"] for record in scene.stage.track.records())
    scene.stage.track.add(track_record(id, f"Project {id}", ""))
    return [str(id)]


@kind("documents", public, under_a_notification)
def eagle_hides_a_notification(scene, row):
    scene.eagle.edit("ProjectNotification", row["projectId"], read=UNPUBLISHED)
    return scene.documents_under(row["projectId"], lambda _, document: level(document) > acl.STAFF)


@kind("projects", plain)
def a_project_row_is_lost(scene, row):
    scene.cosmos.delete("projects", row["id"], row["id"])


def has_documents(scene, row):
    return any(scene.documents_under(row["id"], unsealed))


@kind("projects", plain, only_in_eagle, untouched, has_documents, needs_a_person=True)
def a_project_goes_and_its_documents_stay(scene, row):
    scene.eagle.edit("Project", row["eagleId"], Push.STAMPED, read=UNPUBLISHED)
    scene.eagle.delete_project(row["eagleId"])
    scene.state = State.of(scene.stage.sandbox)
    left_in_view = list(_too_visible_under(scene, "projects", row))
    scene.cosmos.delete("projects", row["id"], row["id"])
    scene.search.delete("projects", row["id"])
    return [*scene.documents_under(row["id"], unsealed), *left_in_view]


def _too_visible_under(scene, table, parent):
    """The ids of all that is under the row and wider than staff."""
    for name in ("documents", *CHILDREN):
        for row in scene.state.rows(name):
            if scene.state.parent(name, row) is scene.state.tables[table][parent["id"]]:
                yield from [row["id"]] * (level(row) > acl.STAFF)
                yield from _too_visible_under(scene, name, row) if name != "documents" else ()


def _has_something_public(table):
    return lambda scene, row: any(_too_visible_under(scene, table, row))


@kind("projects", plain, _has_something_public("projects"))
def a_takedown_never_cascades(scene, row):
    scene.app.decisions.holds[row["eagleId"]] = acl.STAFF
    scene.cosmos.put("projects", row | HIDDEN | {"levelHeldAt": scene.app.now()})
    return list(_too_visible_under(scene, "projects", row))


@kind("projects", plain)
def a_deleted_project_stays_public(scene, row):
    scene.cosmos.put("projects", row | {"isDeleted": True})
    return [row["id"], *_too_visible_under(scene, "projects", row)]


@kind("projects", public)
def a_public_project_is_unflagged(scene, row):
    scene.cosmos.put("projects", row | {"isPublished": False})


@kind("projects", hidden)
def a_hidden_project_is_flagged(scene, row):
    scene.cosmos.put("projects", row | {"isPublished": True})


@kind("projects", served)
def a_project_row_is_altered(scene, row):
    scene.cosmos.put("projects", row | {"description": "Nobody's words."})


# A project's other children


def _add_kinds_for_children(table):
    def shown(scene, row):
        scene.cosmos.put(table, row | SHOWN)

    conditions = (hidden, under_a_hidden_parent(table))
    KINDS.append(Kind(f"one_of_the_{table}_is_shown", shown, table, conditions))


for _table in CHILDREN:
    _add_kinds_for_children(_table)


def _under_a_stored_project(scene, row):
    return row.get("kind") in (None, "Inspection") and row["projectId"] in scene.state.tables["projects"]


def _hide_alone(scene, table, row):
    scene.cosmos.put(table, row | HIDDEN | {"sourceSystem": "demi", "sources": {"demi": {"read": HIDDEN["read"]}}})
    scene.damaged.pop(row["id"], None)  # hiding it has mended it
    return list(_too_visible_under(scene, table, row))


@kind("commentPeriods", public, _under_a_stored_project, _has_something_public("commentPeriods"))
def a_period_is_hidden_without_its_comments(scene, row):
    return _hide_alone(scene, "commentPeriods", row)


@kind("inspections", public, _under_a_stored_project, _has_something_public("inspections"))
def an_inspection_is_hidden_without_its_parts(scene, row):
    return _hide_alone(scene, "inspections", row)


# The rows that only the app mirrors


def _add_kinds_for_a_mirror(table, dataset):
    def is_eagles(scene, row):
        is_plain = row.get("sourceSystem", "eagle") == "eagle" and untouched(scene, row) and public(scene, row)
        return is_plain and row["id"] in scene.state.eagle and BIRCH[:20] not in row["id"]

    def hides(scene, row):
        scene.eagle.edit(dataset, row["id"], read=UNPUBLISHED)
        return [row["id"]]

    def shows(scene, row):
        scene.eagle.edit(dataset, row["id"], Push.STAMPED, read=UNPUBLISHED)
        scene.eagle.edit(dataset, row["id"], read=PUBLISHED)

    def gains(scene, row):
        id = scene.new_id()
        scene.eagle.save(dataset, scene.state.eagle[row["id"]] | {"_id": id})
        return [id]

    for plant in (hides, shows, gains):
        KINDS.append(
            Kind(f"eagle_{plant.__name__}_one_of_the_{table}", plant, table, (is_eagles,), may_be_excused=True)
        )


_add_kinds_for_a_mirror("updates", "RecentActivity")
_add_kinds_for_a_mirror("commentPeriods", "CommentPeriod")
_add_kinds_for_a_mirror("comments", "Comment")


# Documents in Eagle


@kind("documents", plain)
def eagle_hides_a_document(scene, row):
    scene.eagle.edit("Document", row["id"], read=UNPUBLISHED)


@kind("documents", plain)
def eagle_deletes_a_document(scene, row):
    scene.eagle.delete_document(row["id"])


@kind("documents", plain)
def eagle_migrates_a_file(scene, row):
    scene.eagle.edit("Document", row["id"], internalURL="migrated.pdf")


@kind("documents", plain, untouched)
def eagle_shows_a_document(scene, row):
    scene.eagle.edit("Document", row["id"], Push.UNSTAMPED, read=UNPUBLISHED)
    scene.app.extract(scene.app.document(row["id"]))
    scene.eagle.edit("Document", row["id"], read=PUBLISHED)


@kind("documents", writable, served)
def eagle_edits_a_document(scene, row):
    values = scene.random.choice([{"displayName": "Renamed"}, {"type": REPORT}, {"milestone": None}])
    scene.eagle.edit("Document", row["id"], **values)


def under_a_public_parent(scene, row):
    """Eagle isn't known to move a document, so nothing says whether a hold on its old project would still bind it."""
    parent = scene.state.parent("documents", row) or SHOWN
    return level(parent) == acl.PUBLIC and not parent.get("isDeleted")


@kind("documents", writable, served, under_a_public_parent)
def eagle_moves_a_document(scene, row):
    scene.eagle.edit("Document", row["id"], project=scene.another_project(row)["eagleId"])


@kind("projects", served)
def eagle_gains_a_document(scene, row):
    id = scene.new_id()
    scene.eagle.save("Document", document_record(id, row["eagleId"]))
    return [id]


# Documents in Cosmos


@kind("documents", plain, untouched, with_public_text, is_harmless=True)
def a_push_hides_the_row_and_not_its_text(scene, row):
    scene.eagle.edit("Document", row["id"], Push.STAMPED, read=UNPUBLISHED)


@kind("documents", plain, with_public_text)
def a_takedown_stops_at_the_row(scene, row):
    scene.app.decisions.holds[row["id"]] = acl.STAFF
    scene.cosmos.put("documents", row | HIDDEN | {"ownRead": HIDDEN["read"], "levelHeldAt": scene.app.now()})


@kind("documents", plain)
def a_document_row_is_lost(scene, row):
    scene.cosmos.delete("documents", row["id"], row["projectId"])
    for key in [key for key in scene.app.decisions.work if key[1] == row["id"]]:
        del scene.app.decisions.work[key]


@kind("documents", hidden, writable, unheld, under_a_hidden_parent("documents"))
def a_document_is_wider_than_its_project(scene, row):
    scene.cosmos.put("documents", row | SHOWN)


@kind("documents", plain)
def a_deleted_document_stays_public(scene, row):
    scene.eagle.delete_document(row["id"])
    scene.cosmos.put("documents", row | {"isDeleted": True})


@kind("documents", public)
def a_public_document_is_unflagged(scene, row):
    scene.cosmos.put("documents", row | {"isPublished": False})


@kind("documents", hidden)
def a_hidden_document_is_flagged(scene, row):
    scene.cosmos.put("documents", row | {"isPublished": True})


@kind("documents", plain)
def a_document_has_no_level(scene, row):
    scene.cosmos.put("documents", without(row, "read", "ownRead", "isPublished"))


@kind("documents", writable, served)
def a_document_row_is_altered(scene, row):
    scene.cosmos.put("documents", row | {"displayName": "Nobody's words"})


def _flag(scene):
    return {"parentFieldsPending": True, "parentFieldsPendingAt": scene.app.now()}


@kind("documents", writable)
def a_flag_is_stuck(scene, row):
    scene.cosmos.put("documents", row | _flag(scene))
    scene.stage.wait(3600)


def _move_halfway(scene, row, values):
    project = scene.another_project(row)
    scene.eagle.edit("Document", row["id"], project=project["eagleId"])
    markers = {"projectId": project["id"], "movedFromProjectId": row["projectId"], "movedFromEtag": row["_etag"]}
    scene.cosmos.put("documents", row | markers | _flag(scene) | values)
    scene.stage.wait(3600)


@kind("documents", plain)
def a_move_is_cut_off(scene, row):
    _move_halfway(scene, row, {})


@kind("documents", plain)
def a_takedown_misses_the_old_copy(scene, row):
    scene.app.decisions.holds[row["id"]] = acl.STAFF
    _move_halfway(scene, row, HIDDEN | {"ownRead": HIDDEN["read"], "levelHeldAt": scene.app.now()})


@kind("documents", plain, untouched)
def a_delete_is_cut_off(scene, row):
    scene.eagle.delete_document(row["id"])
    mark = {"opsDelete": {"at": scene.app.now(), "was": {"read": row["read"]}}, "isDeleted": True}
    scene.cosmos.put("documents", row | HIDDEN | mark | {"contentExtracted": False, "contentPageCount": 0})


# Chunks


@kind("documents", hidden, lambda scene, row: not unheld(scene, row), with_hidden_text)
def text_is_too_wide(scene, row):
    scene.set_chunks(row, SHOWN)


@kind("documents", plain, with_public_text)
def text_is_too_narrow(scene, row):
    scene.set_chunks(row, HIDDEN)


@kind("documents", plain, with_public_text)
def public_text_is_unflagged(scene, row):
    scene.set_chunks(row, {"isPublished": False})


@kind("documents", writable, unflagged, with_text)
def a_stamp_is_wrong(scene, row):
    scene.set_chunks(row, scene.random.choice([{"typeId": MAP}, {"projectId": "77"}, {"projectPhaseId": MAP}]))


@kind("documents", writable, unflagged, with_text)
def a_stamp_is_missing(scene, row):
    stamps = ("typeId", "milestoneId", "parentFieldsVersion", "parentStampedAt")
    scene.cosmos.put_many("chunks", [without(chunk, *stamps) for chunk in scene.some_chunks(row)])


@kind("documents", writable, with_text, needs_a_person=True)
def the_text_is_lost(scene, row):
    for chunk in scene.state.chunks(row["id"]):
        scene.cosmos.delete("chunks", chunk["id"], row["id"])


@kind("documents", lambda scene, row: acl.is_sealed(row), with_text, needs_a_person=True)
def a_seal_misses_some_text(scene, row):
    scene.set_chunks(row, SHOWN)


@kind("documents", plain, with_public_text, needs_a_person=True)
def text_outlives_its_row(scene, row):
    scene.eagle.delete_document(row["id"])
    scene.cosmos.delete("documents", row["id"], row["projectId"])


# The indexes

SINCE = {"when": When.SINCE}


def _add_kinds_for_the_index(table):
    def add(name, plant, *conditions, **options):
        KINDS.append(Kind(f"the_{table}_index_{name}", plant, table, (indexed, *conditions), **SINCE, **options))

    def setting(values):
        return lambda scene, row: scene.search.put(table, scene.state.tables[f"{table} index"][row["id"]] | values)

    def gaining(values):
        def plant(scene, row):
            id = scene.new_id()
            scene.search.put(table, scene.state.tables[f"{table} index"][row["id"]] | values | {"id": id})
            return [id]

        return plant

    add("loses_a_row", lambda scene, row: scene.search.delete(table, row["id"]), writable)
    add(
        "shows_a_row",
        setting(SHOWN),
        lambda scene, row: "read" in row and level(row) < acl.PUBLIC,
        _alone,
    )
    add("hides_a_row", setting(HIDDEN), plain)
    add("unflags_a_row", setting({"isPublished": False}), plain, lambda scene, row: row["isPublished"])
    add("shows_other_words", setting({"description": "Words that were removed."}), writable)
    add("gains_a_public_row", gaining(SHOWN))
    add("gains_a_hidden_row", gaining(HIDDEN))


def _alone(scene, row):
    return len(scene.state.find("documents", row["id"])) < 2


_add_kinds_for_the_index("projects")
_add_kinds_for_the_index("documents")


@kind("documents", writable, with_text, indexed, **SINCE)
def search_loses_some_text(scene, row):
    for chunk in scene.some_chunks(row):
        scene.search.delete("chunks", index_key(chunk["id"]))


@kind(
    "documents",
    with_text,
    indexed,
    lambda scene, row: not public(scene, scene.state.chunks(row["id"])[0]),
    **SINCE,
)
def search_shows_hidden_text(scene, row):
    scene.search.put("chunks", scene.indexed_chunk(row) | {"read": SHOWN["read"]})


@kind("documents", plain, with_public_text, indexed, **SINCE)
def search_hides_public_text(scene, row):
    scene.search.put("chunks", scene.indexed_chunk(row) | {"read": HIDDEN["read"]})


@kind("documents", writable, with_text, indexed, **SINCE)
def search_has_a_wrong_stamp(scene, row):
    field = scene.random.choice(["typeId", "documentAuthorTypeId", "projectId"])
    scene.search.put("chunks", scene.indexed_chunk(row) | {field: "0" * 24})


def _add_indexed_text(scene, row, id, read):
    chunk_id = f"{id}::p9::c0"
    own = {"id": index_key(chunk_id), "chunkId": chunk_id, "documentId": id, "read": read, "pageNumber": 9}
    scene.search.put("chunks", scene.indexed_chunk(row) | own)
    return [id]


@kind("documents", plain, with_text, indexed, **SINCE)
def search_keeps_a_page_that_is_gone(scene, row):
    return _add_indexed_text(scene, row, row["id"], SHOWN["read"])


@kind("documents", with_text, indexed, **SINCE)
def search_has_hidden_text_of_no_document(scene, row):
    return _add_indexed_text(scene, row, scene.new_id(), HIDDEN["read"])


@kind("documents", **SINCE)
def search_has_text_without_a_name(scene, row):
    scene.search.put("chunks", {"id": "nameless", "content": "Nobody's text.", "read": HIDDEN["read"]})
    return ["chunks"]


@kind("documents", plain, untouched, with_public_text, **SINCE)
def a_takedown_awaits_the_indexer(scene, row):
    scene.app.take_down_document(row)


# The indexers


@kind("projects", **SINCE)
def an_indexer_fails(scene, row):
    index = scene.random.choice(INDEXES)
    container = {"name": "mistyped", "query": None}
    scene.redefine(f"datasources('demi-{index}-ds')", lambda source: source | {"container": container})
    scene.ask_search("POST", f"indexers('{index}-indexer')/search.run")
    return [f"{index}-indexer"]


@kind("projects", **SINCE)
def an_indexer_is_stopped(scene, row):
    name = f"{scene.random.choice(INDEXES)}-indexer"
    values = scene.random.choice([{"disabled": True}, {"schedule": None}])
    scene.redefine(f"indexers('{name}')", lambda indexer: indexer | values)
    return [name]


@kind("projects", **SINCE)
def the_indexers_are_late(scene, row):
    scene.stage.wait(3600)
    return [f"{index}-indexer" for index in INDEXES]


# What the app has just done, which no indexer has pulled

JUST_NOW = {"when": When.SINCE, "is_harmless": True}


@kind("projects", plain, untouched, **JUST_NOW)
def a_document_is_uploaded(scene, row):
    upload(scene.stage, scene.new_id(), row["eagleId"])


@kind("documents", plain, untouched, **JUST_NOW)
def a_document_is_extracted_again(scene, row):
    scene.app.extract(row)


@kind("documents", plain, untouched, **JUST_NOW)
def an_edit_is_pushed(scene, row):
    scene.eagle.edit("Document", row["id"], Push.STAMPED, displayName="Pushed", type=REPORT)


@kind("documents", plain, untouched, **JUST_NOW)
def a_move_is_pushed(scene, row):
    scene.eagle.edit("Document", row["id"], Push.STAMPED, project=scene.another_project(row)["eagleId"])


@kind("documents", plain, untouched, **JUST_NOW)
def a_restamp_is_in_the_queue(scene, row):
    scene.eagle.edit("Document", row["id"], type=MAP)
    scene.cosmos.put("documents", row | {"typeId": MAP, "type": "Map"} | _flag(scene))


@kind("projects", plain, untouched, **JUST_NOW)
def staff_edit_a_project(scene, row):
    scene.app.edit_project(row, description="Staff's own words.")
