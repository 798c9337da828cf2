"""The chunks that the app's ingest makes of a document, and the hash by which it skips those that it has."""

import base64
import hashlib
import json

from tests.app import acl, rows

PAGES = 2  # of every file
_NOT_HASHED = {"itemHash", "extractedAt", "parentStampedAt", "_rid", "_self", "_etag", "_attachments", "_ts"}


def text_of(file, page):
    return f"Page {page} of {file}."


def chunks_of(document, stamp, now, per_page):
    """Build the chunks. They take the document's `read` as it is now, and no push changes that later."""
    shared = {"documentId": document["id"], "extractedAt": now} | acl.visibility(document["read"]) | stamp
    for page in range(1, PAGES + 1):
        for index in range(per_page):
            own = {"id": f"{document['id']}::p{page}::c{index}", "pageNumber": page, "chunkIndex": index}
            chunk = own | shared | {"content": text_of(document["s3Key"], page) + " More." * index}
            yield chunk | {"itemHash": item_hash(chunk)}


def item_hash(chunk):
    hashed = json.dumps({name: value for name, value in chunk.items() if name not in _NOT_HASHED}, sort_keys=True)
    return base64.b64encode(hashlib.sha256(hashed.encode()).digest()).decode()


def patched(chunk, values):
    """Every patch nulls the hash, or the next ingest would skip a chunk that is no longer what it sent."""
    return chunk | values | {"itemHash": None}


def stamp_of(document, now):
    at = max(now, document.get("parentFieldsPendingAt") or "")
    return rows.parent_fields(document) | {"parentFieldsVersion": 1, "parentStampedAt": at}
