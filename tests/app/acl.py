"""Who may read a row, as the app decides it."""

SEALED, TEAM, STAFF, IDIR, PUBLIC = range(5)

_READS = (["compliance"], ["team"], ["staff"], ["staff", "idir"], ["staff", "idir", "public"])
_TOKENS = {"team": TEAM, "staff": STAFF, "idir": IDIR, "public": PUBLIC}
_PRIVILEGED = {"sysadmin", "demi-admin", "demi-service-read", "demi-service-write"}


def read_at(level):
    return list(_READS[level])


def level(read):
    names = read if isinstance(read, list) else []
    if "compliance" in names:
        return SEALED
    return max((rank for token, rank in _TOKENS.items() if token in names), default=TEAM)


def base(read):
    """Eagle's list as the app stores it."""
    if not isinstance(read, list):
        return read_at(STAFF)
    return [name for name in read if isinstance(name, str) and name.strip() and name != "compliance"] or ["sysadmin"]


def cap(own, parent):
    """Lower `own` to the parent's level."""
    lowest = min(level(own), level(parent))
    if lowest != TEAM:
        return read_at(lowest)
    own = own if isinstance(own, list) else ["team"]
    parent = parent if isinstance(parent, list) else ["team"]
    if not _has_token(own):
        kept = [name for name in own if name in _PRIVILEGED or name in parent or "public" in parent]
    elif parent and not _has_token(parent):
        kept = [name for name in parent if name in _PRIVILEGED]
    else:
        kept = ["team"]
    return kept or ["sysadmin"]


def visibility(read):
    """The two fields that always change together."""
    return {"read": read, "isPublished": isinstance(read, list) and "public" in read}


def own_read(document):
    return document.get("ownRead") or document.get("read")


def childs_own_read(row):
    """A comment period, comment, group or inspection keeps its own ACL in the copy from the system that owns it."""
    copy = (row.get("sources") or {}).get(row.get("sourceSystem", "eagle")) or {}
    return copy.get("read", row["read"])


def updates_read(update, parent):
    """Return an update's ACL under its project or notification, if it has one. Only a lower level caps it."""
    copy = (update.get("sources") or {}).get(update.get("sourceSystem", "eagle")) or {}
    is_legacy = copy.get("read") is None and copy.get("status") is None and copy.get("active") is True
    if parent and is_legacy:
        return parent["read"]
    own = base(copy["read"]) if copy.get("read") else []
    return cap(own, parent["read"]) if parent and level(parent["read"]) < level(own) else own


def unless_deleted(read, row):
    """Return `read`, capped at staff if the row is soft-deleted."""
    return cap(read, read_at(STAFF)) if row.get("isDeleted") else read


def is_sealed(row):
    return level(row.get("read")) == SEALED and bool(row.get("sealedAt"))


def _has_token(read):
    return any(token in read for token in _TOKENS)
