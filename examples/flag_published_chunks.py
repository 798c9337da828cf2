"""Early chunks have a read list and no isPublished."""

container = "chunks"
where = "IS_ARRAY(c.read) AND NOT IS_DEFINED(c.isPublished)"


def change(row):
    return {"isPublished": "public" in row["read"]}
