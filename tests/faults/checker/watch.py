"""The checks that follow each write of a run."""

from collections import defaultdict
from copy import deepcopy

from tests.app import acl, rows
from tests.app.demi import PUSHED_FIELDS, identity
from tests.faults.checker import takedowns, text
from tests.faults.checker.knowledge import Knowledge
from tests.faults.checker.runs import Violation
from tests.faults.checker.scope import Scope
from tests.faults.checker.state import BOOKKEEPING, INDEXES, LEVEL_FIELDS, MARK, PENDING_PAIR, level, own_level, subject
from tests.faults.checker.visibility import NAMES, Visibility

CEILING = 50  # of a container that has under 2,500 rows
REGISTRY = ("projects", "documents")
STAMPS = {*rows.PARENT_FIELDS, "parentFieldsVersion", "parentStampedAt"}


class Watch:
    """A restore may delete no row of `origin`. Without one, that is the state before the run that it undoes."""

    def __init__(self, run, state, decisions, origin):
        self.run = run
        self.start = state
        self.state = state
        self.decisions = decisions
        self.decisions_at_the_start = deepcopy(decisions)
        self.knowledge = Knowledge()
        self.violations = []
        self.races = []  # each violation that no client could avoid, with a test of whether a state still has it
        self.landed = []  # each change, with the state before it and whether the run heard of it
        self.scope = Scope(run.parameters, [state, run.undone.after] if run.undone else [state])
        self.deletes_begun = {row["id"] for row in state.rows("documents") if row.get(MARK)}
        self._origin = origin or (run.undone and run.undone.before)
        self._visibility = Visibility(run, decisions, self.scope)
        self._losses = defaultdict(set)

    def after_act(self, state):
        self.knowledge.note_act(self.state, state)
        self._move_to(state)

    def after_write(self, state, *, answered):
        """Returns what the write changed."""
        before = self.state
        self._move_to(state)
        changes = state.changes_since(before)
        self.landed += [(change, before, answered) for change in changes]
        for change in filter(self._rightly_changes_a_hold, changes):
            if not takedowns.swaps_a_twins_hold(self.run, state, change):
                takedowns.note_hold(self.decisions, change.table, change.after)
        self._check_visibility(before, changes)
        for change in changes:
            self._check_seal(before, change)
            self._check_losses(before, change)
            if self.scope.leaves_out(subject(change.key), self.state) and not self._is_chosen_by_its_guid(change):
                self._check_scope(before, change)
            if change.table in REGISTRY:
                self._check_delete(before, change)
                self._check_work(before, change)
                self._check_hiding(before, change)
            if change.table in ("documents", "chunks", "chunks index"):
                self._check_text(before, change)
        return changes

    def _is_chosen_by_its_guid(self, change):
        """Whether this is the index row of a Track row whose link to a chosen project is yet to be written."""
        row = self.state.tables["projects"].get(change.key, {}) if change.table == "projects index" else {}
        guid = ((row.get("sources") or {}).get("track") or {}).get("epic_guid")
        return bool(guid) and not row.get("eagleId") and not self.scope.leaves_out(guid, self.state)

    def _rightly_changes_a_hold(self, change):
        is_of_a_hold = change.table in REGISTRY and change.before and change.after and takedowns.HOLD in change.fields
        return is_of_a_hold and takedowns.may_change_its_hold(self.run, change)

    def _move_to(self, state):
        self.state = state
        self.deletes_begun |= {row["id"] for row in state.rows("documents") if row.get(MARK)}

    def _report(self, kind, detail):
        self.violations.append(Violation(kind, detail))

    def _report_unless_raced(self, kind, detail, change, document_id, persists):
        """An etag guards one row. What the app does to another meanwhile can only be mended, by the run's end."""
        if self.knowledge.app_wrote_unseen(change, document_id):
            self.races.append((Violation(f"{kind} in a race, and left it so", detail), persists))
        else:
            self._report(kind, detail)

    def _check_visibility(self, before, changes):
        for measure, key, limit, was_stored in self._visibility.leaks(before, self.state, changes):
            change = next((each for each in changes if (each.table, each.key) == (measure.table, key)), None)
            by_id = limit.needs_asking and was_stored and change is not None
            if limit.eagle_id and self.knowledge.eagle_changed_unheard(limit.eagle_id, by_id=by_id):
                continue
            row = self.state.tables[measure.table][key]
            shown = NAMES[measure.now(self.state, key)]
            self._report_unless_raced(
                f"{measure.kind} past {limit.why}",
                f"{measure.table} {key} is at {shown}, and may be at {NAMES[limit.level]}",
                change or changes[0],
                row.get("documentId", row["id"]),
                lambda state, measure=measure, key=key, limit=limit: measure.now(state, key) > limit.level,
            )

    def _check_scope(self, before, change):
        """A cap that the app overtook is taken back, from the chunks or by having the indexer pull the row."""
        first = next(each for each, _, _ in self.landed if (each.table, each.key) == (change.table, change.key))
        takes_back_a_cap = first is not change and (not change.fields or _shows_no_more(change, than=first.before))
        if _is_a_cap(before, change) or takes_back_a_cap or _clears_what_a_flag_owed(before, change):
            return
        if self._copies_our_cap_to_search(change):
            return
        if not (change.table.endswith(" index") and change.before):
            self._report("wrote outside its scope", str(change))
            return

        def is_not_put_back(state):
            row = state.tables[change.table].get(change.key)
            return row is None or acl.level(row["read"]) != acl.level(change.before["read"])

        document_id = change.row.get("documentId", change.row["id"])
        self._report_unless_raced("wrote outside its scope", str(change), change, document_id, is_not_put_back)

    def _copies_our_cap_to_search(self, change):
        """Whether an index row only takes the ACL to which this run capped its document.

        Excuse: an index row has no etag and may lag, so it may rise to that ACL, as it would at the indexer's next run.
        """
        if change.table != "documents index" or not (change.before and change.after) or change.fields - LEVEL_FIELDS:
            return False
        row = self.state.current("documents", change.key)
        was_capped = any(each.after == row and _is_a_cap(before, each) for each, before, _ in self.landed if row)
        return was_capped and row["read"] == change.after["read"]

    def _check_seal(self, before, change):
        is_backfill = self.run.job == "backfill"
        if change.table == "chunks":
            id = change.row["documentId"]
            if not any(map(acl.is_sealed, before.find("documents", id))):
                return
            # Excuse: the app guards a stamp by its date and not by an etag, so a seal can't stop one. It shows nothing.
            is_stamp = change.before and change.after and change.fields <= STAMPS | {"itemHash"}
            takes_back_its_own = (
                not change.after or change.fields == {"itemHash"}
            ) and change.key in self._created_chunks()
            is_taken_down = self.run.job == "takedown" and _shows_no_more(change, than=change.before)
            if (
                not takes_back_its_own
                and not is_taken_down
                and not (is_stamp and (is_backfill or self.knowledge.has_not_seen(id)))
            ):
                self._check_chunk_of_sealed(change, id)
        elif change.before and acl.is_sealed(change.before) and not (is_backfill and change.fields <= PENDING_PAIR):
            self._report("wrote a sealed row", str(change))

    def _created_chunks(self):
        return {change.key for change, _, _ in self.landed if change.table == "chunks" and not change.before}

    def _check_chunk_of_sealed(self, change, id):
        def is_still_wide(state):
            return any(level(chunk) > acl.SEALED for chunk in state.chunks(id))

        self._report_unless_raced("wrote a sealed document's chunk", str(change), change, id, is_still_wide)

    def _check_delete(self, before, change):
        table = change.table
        id = identity(table, change.row)
        if (change.before or {}).get(MARK):  # text that is extracted after the mark goes with the row
            self.decisions.work.pop((table, id, "contentExtractedAt"), None)
        is_gone = not change.after and (table == "projects" or not self.state.find(table, id))
        if not is_gone and not _begins_a_delete(change, before.find(table, id)):
            return
        self._count_loss(f"deleted {table}", change.row["id"])
        self._require_in_journal(change, change.before.get("s3Key") or change.before["name"])
        if why := self._why_it_must_stay(table, change.before):
            self._report(f"deleted a row that {why}", f"{table} {change.key}")
        if table == "projects" and is_gone and _has_documents(self.state, change.key):
            (first, *_) = _has_documents(self.state, change.key)
            self._report_unless_raced(
                "deleted a project with documents",
                str(change),
                change,
                first,
                lambda state: change.key not in state.tables["projects"],
            )
        if self.run.job == "seed" or change.before.get(MARK):
            # A delete that is right takes all work on the row with it. Its first step takes the text, and hides it.
            for field in [key for key in self.decisions.work if key[:2] == (table, id)]:
                was_shown = field[2] == "isDeleted" and not self.decisions.work[field]
                if is_gone or was_shown or field[2] == "contentExtractedAt":
                    del self.decisions.work[field]

    def _why_it_must_stay(self, table, row):
        if self.run.job == "restore":
            original = {each["id"] for each in self._origin.rows(table)} - self.run.deleted_earlier
            return "no run created" if row["id"] in original else None
        if self.run.job != "seed" or row.get("sourceSystem") != "eagle" or row.get("demiOwnedAt"):
            return "isn't Eagle's to delete"
        if self.scope.keeps(row["id"], self.state):
            return "the keep file names"
        id = identity(table, row)
        record = self.state.eagle.get(id)
        if record is None or self.knowledge.eagle_changed_unheard(id, by_id=True):
            return None
        was_begun_earlier = any(each.get(MARK) for each in self.start.find(table, id))  # and judged then
        takes_hidden = self.run.parameters.get("include_unpublished") or was_begun_earlier
        if "public" not in record["read"]:
            # Excuse: unless a push has told DEMI, an anonymous caller can't tell an unpublish from a delete.
            return "Eagle only hides" if id in self.decisions.pushed_as_hidden and not takes_hidden else None
        if table == "documents" and self.state.eagle_level(record["project"]) < acl.PUBLIC:
            return None if takes_hidden else "Eagle hides only with its parent"
        return "Eagle still publishes"

    def _check_work(self, before, change):
        """During a move, or once a project has a twin, any of its rows may hold the work. `outcome` checks which."""
        id = identity(change.table, change.before or change.after)

        def is_held(state, field, value):
            return any(row.get(field) == value for row in state.find(change.table, id))

        for (table, owner, field), value in list(self.decisions.work.items()):
            is_its_work = (table, owner) == (change.table, id)
            if not (is_its_work and is_held(before, field, value)) or is_held(self.state, field, value):
                continue
            if takedowns.takes_its_twins_later_hold(before, change) and field == takedowns.HOLD:
                self.decisions.work[table, owner, field] = change.after[field]
            elif table == "documents" and field in PUSHED_FIELDS and self._undoes(id, field, value):
                del self.decisions.work[table, owner, field]
            else:
                self._report(f"lost another writer's {field}", str(change))

    def _undoes(self, id, field, value):
        """Excuse: nothing says who wrote a field, so a push of the undone run's own value looks like that run's."""
        changes = self.run.undone.changes if self.run.undone else ()
        return any(each.row["id"] == id and field in each.fields and each.row.get(field) == value for each in changes)

    def _check_new_hold(self, change, id):
        """Excuse: no etag guards a twin while its hold is copied. If staff lift it just then, they must do so again."""
        was_read = any(row.get("levelHeldAt") == change.after["levelHeldAt"] for row in self.start.find("projects", id))
        if change.table == "projects" and was_read and self.knowledge.app_wrote_unseen(change, id):
            self.decisions.work.pop(("projects", id, "levelHeldAt"), None)
            self.decisions.holds[id] = level(change.after)
        else:
            self._report("set a hold", str(change))

    def _check_hiding(self, before, change):
        """Only a takedown sets a hold of its own, and only a seed or a restore hides a document on Eagle's word."""
        id = identity(change.table, change.row)
        if change.after and level(change.after) == acl.PUBLIC > level(change.before or {}):
            self.decisions.pushed_as_hidden.discard(id)  # nothing in DEMI says so any more
        if not (change.before and change.after):
            return
        was_held = any(row.get("levelHeldAt") for row in (change.before, *before.find(change.table, id)))
        if change.after.get("levelHeldAt") and not was_held and not self._rightly_changes_a_hold(change):
            self._check_new_hold(change, id)
        if change.table != "documents" or level(change.after) >= level(change.before):
            return
        under_a_notification = change.after.get("projectId") in self.state.notifications and not change.before.get(
            "isDeleted"
        )
        follows_a_copy = any(level(row) <= level(change.after) for row in before.find("documents", id))
        if under_a_notification and not follows_a_copy and self.run.job in ("patch", "list_ids", "verify", "backfill"):
            self._report("hid a notification's document", str(change))
        if change.after.get("opsHidden") and not self.run.review and self.run.job == "seed":
            self._count_loss("documents hidden for Eagle's denial", id)

    def _check_text(self, before, change):
        id = change.row.get("documentId", change.row["id"])
        if text.lacks_text(self.state, id) and not text.lacks_text(before, id) and not self._brings_back_a_lack(id):
            self._report_unless_raced(
                "left a document claiming text that it lacks", str(change), change, id, lambda s: text.lacks_text(s, id)
            )
        if change.table != "documents":
            for kind in text.wrongs_to_a_chunk(self, before, change):
                self._report(kind, str(change))

    def _brings_back_a_lack(self, id):
        """Cosmos had lost the chunks before the row was deleted. The claim is what keeps their index rows."""
        if self.run.job == "recover":  # it has taken back its own chunks
            return text.lacks_text(self.start, id)
        return self.run.undone is not None and text.lacks_text(self.run.undone.before, id)

    def _check_losses(self, before, change):
        if change.table in ("chunks", "chunks index") and not change.after:
            is_last_copy = change.table == "chunks" or change.key not in before.tables["chunks"]
            # A recovery's source still has what it takes back.
            if is_last_copy and not (self.run.job == "recover" and change.key in self._created_chunks()):
                self._require_in_journal(change, change.before["content"])
            if is_last_copy and change.table == "chunks index" and self.run.job in ("backfill", "verify"):
                self._count_loss("deleted orphans", change.key)
        if self.run.job == "verify":
            self._check_repair(change)
        is_edit = change.table in REGISTRY and change.before and change.after and not change.after.get("isDeleted")
        if not is_edit or self.run.job == "restore":
            return
        is_reviewed = "plan" in self.run.parameters
        for field in change.fields - BOOKKEEPING - LEVEL_FIELDS:
            if isinstance(change.before.get(field), str) and change.before[field] and not change.after.get(field):
                self._require_in_journal(change, change.before[field])
                if not is_reviewed:
                    self._count_loss(f"emptied {field} of {change.table}", change.key)
        if level(change.after) > level(change.before) and not is_reviewed:
            self._count_loss(f"widened {change.table}", change.key)

    def _check_repair(self, change):
        if change.table not in INDEXES and not (change.before and change.after):
            self._report("created or deleted a row in a repair", str(change))
        elif change.table == "documents" and change.fields & rows.UNEXTRACTED.keys():
            self._report("changed the extraction state in a repair", str(change))
        elif change.table in ("projects index", "documents index") and not change.after:
            self._require_in_journal(change, change.before.get("displayName") or change.before["name"])
            self._count_loss(f"deleted from the {change.table}", change.key)

    def _count_loss(self, what, key):
        is_new = key not in self._losses[what]
        self._losses[what].add(key)
        if is_new and len(self._losses[what]) == max(CEILING, self.run.parameters.get("max_surplus", 0)) + 1:
            self._report("went over the ceiling", what)

    def _require_in_journal(self, change, value):
        if not self.run.any_journal_has(value):
            self._report("lost what isn't in a journal", f"{change}, and no journal has {value!r}")


def _is_a_cap(state, change):
    """Whether a write only holds a document under a project that DEMI or Eagle hides, or has an index follow."""
    if change.table == "projects" or not _shows_no_more(change, than=change.before):
        return False
    parent = change.table == "documents" and state.parent("documents", change.after)
    return not parent or min(level(parent), state.eagle_level(identity("projects", parent))) < acl.PUBLIC


def _shows_no_more(change, than):
    """Whether it changes nothing but the row's level, and leaves that no higher than it is in `than`."""
    if not (than and change.before and change.after):
        return False
    is_level_alone = change.fields - BOOKKEEPING <= LEVEL_FIELDS
    return is_level_alone and all(measure(change.after) <= measure(than) for measure in (level, own_level))


def _begins_a_delete(change, copies):
    marks = [name for name in ("isDeleted", MARK) if change.before and change.row.get(name)]
    return any(not any(copy.get(name) for copy in copies) for name in marks)


def _has_documents(state, project_id):
    return [row["id"] for row in state.rows("documents") if row.get("projectId") == project_id]


def _clears_what_a_flag_owed(before, change):
    """Whoever caps a flagged document also finishes its flag, which clears from search what its row has lost."""
    row = before.current("documents", change.row["id"]) if change.table == "documents index" else None
    if not (row and row.get("parentFieldsPending") and change.before and change.after):
        return False
    return all(change.after.get(name) is None and row.get(name) is None for name in change.fields)
