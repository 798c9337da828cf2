from ops.demi.orphans import orphans_among


def test_an_orphan_names_a_chunk_that_its_document_lacks():
    keys = [("a", "1"), ("b", "1"), ("a", "2"), (None, "1"), ("", "1"), ("c", None)]
    rows = [{"chunkId": chunk, "documentId": document} for chunk, document in keys]

    assert orphans_among(rows, [{"id": "a", "documentId": "1"}]) == rows[1:3]
