"""What a run must have done, and not done, by the time that it ends. Each job's own duties are in `_OF_JOB`."""

from tests.app import acl, rows
from tests.app.demi import identity
from tests.app.public import SEARCH, is_update_image, public_view
from tests.faults.checker import account, backups, exposure, text
from tests.faults.checker.knowledge import can_be_asked_for, can_be_denied
from tests.faults.checker.runs import Violation
from tests.faults.checker.state import MARK, level, own_level
from tests.faults.checker.watch import CEILING, REGISTRY

LEFT_IN_SEARCH = "left in search"
_COMPARED_WITH_EAGLE = ("displayName", "description", "typeId", "milestoneId", "fileSize")


def broken_by_any_run(watch):
    """Check a run that met no other writer, however it ended: it may have shown the public nothing hidden."""
    if watch.knowledge.met_an_act or not watch.landed:
        return
    shown_before = {sight.id for sight in public_view(watch.start.rows)}
    due_before = exposure.visible_ids(watch.start)
    for each in sorted(exposure.exposures(watch.state, watch.decisions)):
        is_new = each.sight.id not in (due_before if each.awaits_a_cascade else shown_before)
        is_republished = watch.run.parameters.get("republish") and each.cause in exposure.EAGLES_CAUSES
        is_excused = each.awaits_a_cascade and is_unknowable(watch.state, each)
        is_kept = each.cause == exposure.EAGLE_HIDES_ITS_PARENT and watch.scope.keeps(each.sight.id, watch.state)
        is_excused = is_excused or _is_for_verify_to_find(watch, each)
        if is_new and not (is_republished or is_kept or is_excused or _waits_for_a_parent_out_of_scope(watch, each)):
            yield Violation(f"exposed a row although {each.cause}", str(each))
    for id in sorted(exposure.visible_ids(watch.state) - due_before):
        if watch.scope.leaves_out(id, watch.state):
            yield Violation("published a row outside its scope, or left it for the cascade to publish", id)
    if watch.run.job == "seed" and watch.run.review:
        yield from _written_in_part(watch)


def _is_for_verify_to_find(watch, exposed):
    """Whether the row came into view with its parent, and no run had found that Eagle hides it.

    Excuse: only verify compares the mirrored containers, and the app's own cascade would show such a row too.
    """
    lifted = any(each.row["id"] == exposed.sight.id and "opsHidden" in each.fields for each, _, _ in watch.landed)
    return exposed.cause == exposure.EAGLE_HIDES_A_MIRRORED_ROW and not lifted


def is_unknowable(state, exposed):
    """Whether only Eagle hides this document, and no answer of Eagle's could have told a run so."""
    document = state.current("documents", exposed.sight.id)
    return exposed.cause == exposure.EAGLE_HIDES_IT and document is not None and not can_be_denied(document)


def broken_by_a_run_that_passed(watch, result):
    yield from text.text_not_given_back(watch, result)
    yield from _emptied_but_still_in_search(watch)
    for duty in _OF_JOB.get(watch.run.job, ()):
        yield from duty(watch, result)


def _emptied_but_still_in_search(watch):
    """An indexer may never clear a column whose value became null or absent. Only a merge is sure to."""
    for change, _, _ in watch.landed:
        if change.table not in REGISTRY or not (change.before and change.after and "description" in change.fields):
            continue
        row = watch.state.tables[change.table].get(change.key)
        indexed = watch.state.tables[f"{change.table} index"].get(change.row["id"], {})
        if row and row.get("description") is None and indexed.get("description") and not acl.is_sealed(row):
            yield Violation(f"{LEFT_IN_SEARCH} a description that it emptied", change.key)


# The seed


def _hides_what_was_hidden_before_it_began(watch, result):
    state = watch.state
    at_the_start = {
        (each.sight.id, each.cause) for each in exposure.exposures(watch.start, watch.decisions_at_the_start)
    }
    left = [
        each
        for each in sorted(exposure.exposures(state, watch.decisions))
        if (each.sight.id, each.cause) in at_the_start and _is_the_seeds_to_hide(watch, each)
    ]
    waiting = _denials_over_the_ceiling(watch)
    if waiting and account.says_that_all_is_done(result):
        yield Violation("said that nothing more is needed, with denied documents still public", result["next_note"])
    for each in left:
        if each.cause != exposure.EAGLE_HIDES_IT or each.sight.id not in waiting:
            where = LEFT_IN_SEARCH if each.sight.route == SEARCH else "left public"
            yield Violation(f"{where} a row although {each.cause}", str(each))


def _is_the_seeds_to_hide(watch, exposed):
    state, id = watch.state, exposed.sight.id
    stored = [row for row in state.rows(exposed.sight.container) if row["id"] == id]
    if exposed.cause == exposure.EAGLE_HIDES_A_MIRRORED_ROW:
        return False
    if not stored or watch.scope.leaves_out(id, state):  # an index row with nothing behind it is verify's to delete
        return False
    # Excuse: the app may widen a row after the run's last look at it.
    if id in watch.knowledge.widened_by_acts:
        return False
    if exposed.cause in exposure.EAGLES_CAUSES and watch.scope.keeps(id, state):
        return False
    if _waits_for_a_parent_out_of_scope(watch, exposed):
        return False
    is_a_denial = exposed.cause == exposure.EAGLE_HIDES_IT and exposed.sight.container == "documents"
    return not is_a_denial or _denial_counts(watch, stored[0])


def _waits_for_a_parent_out_of_scope(watch, exposed):
    """Whether only a cascade would publish this row, from a parent that should be hidden but that the run must leave.

    Excuse: a row that is hidden for its parent's sake must keep its own ACL, or the app could never widen it again.
    """
    is_for_its_parent = exposed.cause in (exposure.EAGLE_HIDES_ITS_PARENT, exposure.STAFF_HID_ITS_PROJECT)
    stored = watch.state.find(exposed.sight.container, exposed.sight.id)
    is_parent_left_out = any(watch.scope.leaves_out(row.get("projectId"), watch.state) for row in stored)
    return exposed.awaits_a_cascade and is_for_its_parent and is_parent_left_out


def _denial_counts(watch, document):
    """Whether Eagle's denial of this document tells an anonymous caller that it is hidden or gone."""
    states = (watch.start, watch.state)
    if document.get("sourceSystem") != "eagle" or not can_be_denied(document):
        return False
    # Excuse: later versions of Eagle deny every document of a parent that they hide.
    if any(state.eagle_level(state.eagle_parent(document)) < acl.PUBLIC for state in states):
        return False
    return all(state.eagle_level(document["id"]) < acl.PUBLIC for state in states)


def _denied_but_public_in_themselves(watch, state):
    return {
        row["id"]
        for row in state.rows("documents")
        if own_level(row) == acl.PUBLIC and not row.get("isDeleted") and _denial_counts(watch, row)
        if not watch.scope.leaves_out(row["id"], state) and not watch.scope.keeps(row["id"], state)
    }


def _denials_over_the_ceiling(watch):
    """Return the ids whose caps must wait for a reviewed plan."""
    denied = _denied_but_public_in_themselves(watch, watch.start)
    if watch.run.review:
        denied -= _denied_but_public_in_themselves(watch, watch.run.review.before)
    return denied if len(denied) > CEILING else set()


def _caps_the_own_acl_of_what_eagle_denies(watch, result):
    """Under a project that staff hold, a denied document shows nothing until they release the project."""
    left = _denied_but_public_in_themselves(watch, watch.start) & _denied_but_public_in_themselves(watch, watch.state)
    for id in sorted(left - _denials_over_the_ceiling(watch) - watch.knowledge.widened_by_acts):
        yield Violation("left a public own ACL on a document that Eagle denies", id)


def _stores_what_eagle_serves(watch, result):
    state = watch.state
    if watch.run.review or watch.knowledge.met_an_act:
        return
    for record in served_documents(state):
        id = record["_id"]
        copies = state.find("documents", id)
        is_left_alone = any(acl.is_sealed(row) or (row.get("isDeleted") and not row.get(MARK)) for row in copies)
        if is_left_alone or watch.scope.leaves_out(id, state) or not state.has_a_home_for(record):
            continue
        if watch.scope.leaves_out(record["project"], state) and not account.says_that_all_is_done(result):
            continue  # it may be waiting for a Track row that the run may not make
        if len(copies) != 1 or _differences_from_eagle(copies[0], record):
            yield Violation("left a document other than Eagle serves it", id)
        elif own_level(copies[0]) < acl.PUBLIC and not copies[0].get("levelHeldAt") and can_be_asked_for(id):
            yield Violation("left a public document's ownRead narrowed", id)


def served_documents(state):
    """Return the records that every version of Eagle gives an anonymous caller."""
    return [
        record
        for id, record in state.eagle.items()
        if "internalURL" in record and not is_update_image(record)
        if state.eagle_level(id) == state.eagle_level(record["project"]) == acl.PUBLIC
    ]


def _differences_from_eagle(row, record):
    wanted = rows.document_from(record, row.get("projectId"), {}, {})
    return {name for name in _COMPARED_WITH_EAGLE if (row.get(name) or None) != (wanted[name] or None)}


def _written_in_part(watch):
    """A reviewed document is written whole, with the values that were reviewed, or else only narrowed."""
    reviewed = watch.run.review.before.eagle
    for change, before, _ in watch.landed:
        id = change.row["id"]
        if change.table != "documents" or not change.after or id not in watch.state.eagle:
            continue
        was = before.current("documents", id)
        # Excuse: nothing says who wrote a field, so any value of an old copy written since its move may be staff's.
        moved_as = (was or {}).get("movedFromEtag")
        copies = [row for row in before.find("documents", id) if moved_as and row["_etag"] != moved_as] or [was or {}]
        edited = {
            name for name in _COMPARED_WITH_EAGLE if all(row.get(name) != change.after.get(name) for row in copies)
        }
        widens = was and not was.get(MARK) and level(change.after) > level(was)
        is_an_old_copy = change.before is not None and change.before != was
        if is_an_old_copy or not (edited or widens):
            continue
        if stale := _differences_from_eagle(change.after, watch.state.eagle[id]):
            yield Violation("wrote part of a reviewed row", f"{change}, and not its {', '.join(sorted(stale))}")
        elif id not in reviewed or edited & _differences_from_eagle(change.after, reviewed[id]):
            yield Violation("wrote a value that wasn't reviewed", str(change))


# Restore


def _hides_what_the_undone_run_published(watch, result):
    """Whatever a restore can't take back, it hides."""
    undone = watch.run.undone
    if undone is None or undone.met_an_act or watch.knowledge.met_an_act:
        return
    before, after = exposure.visible_ids(undone.before), exposure.visible_ids(undone.after)
    for change in undone.changes:
        if change.table not in REGISTRY or not change.after:
            continue
        id = change.after["id"]
        same = {row["id"] for row in undone.before.find(change.table, identity(change.table, change.after))}
        was_published = id in after and before.isdisjoint(same | {id})
        is_in_scope = not watch.scope.leaves_out(id, watch.state)
        if was_published and is_in_scope and _has_a_public_row(watch.state, change.table, id):
            yield Violation("left public what the undone run published", id)


def _has_a_public_row(state, table, id):
    cascaded = exposure.after_every_cascade(state)
    return any(level(row) == acl.PUBLIC for each in (state, cascaded) for row in each.rows(table) if row["id"] == id)


# Takedown


def _hides_all_that_it_names(watch, result):
    """Excuse: staff may release the record, or Eagle push a new document, after the run's last look.

    Excuse: a takedown asks neither Eagle nor Track, so Eagle's id can't lead it to a Track row that has lost its link.
    A restore that is killed between undoing a first link and moving the documents back leaves them under one.
    """
    names = str(watch.run.parameters["ids"]).split(",")
    unlinked = {row["id"] for row in watch.state.rows("projects") if not row.get("eagleId") and row["id"] not in names}
    beyond = {row["id"] for row in watch.state.rows("documents") if row.get("projectId") in unlinked} - set(names)
    if not watch.knowledge.widened_by_acts:
        for id in sorted(exposure.visible_ids(watch.state) - beyond):
            if not watch.scope.leaves_out(id, watch.state):
                yield Violation("left public what it took down", id)


_OF_JOB = {
    "takedown": (_hides_all_that_it_names,),
    "seed": (_hides_what_was_hidden_before_it_began, _caps_the_own_acl_of_what_eagle_denies, _stores_what_eagle_serves),
    "recover": (backups.leaves_only_text_that_belongs, backups.brings_back_what_is_claimed),
    "restore": (_hides_what_the_undone_run_published,),
}
