"""A sector that ends in a space is missed by an exact filter."""

container = "projects"
where = "IS_STRING(c.sector)"


def change(row):
    return {"sector": row["sector"].strip()}
