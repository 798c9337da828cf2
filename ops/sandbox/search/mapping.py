"""How an indexer turns a row of its query into a row of its index."""

from __future__ import annotations

import base64

from ops.model.rows import Row
from ops.sandbox.search.errors import SearchError, expect
from ops.sandbox.search.schema import STRING, Schema


class FailedRow(SearchError):
    """A row that doesn't fit the index. The indexer tolerates none, so its run ends there."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key


def index_key(chunk_id: str) -> str:
    """.NET's UrlTokenEncode: URL-safe base64, with the padding replaced by its length."""
    encoded = base64.urlsafe_b64encode(chunk_id.encode()).decode()
    return f"{encoded.rstrip('=')}{encoded.count('=')}"


def map_row(source: Row, mappings: list[Row], schema: Schema) -> Row:
    """Columns go to the fields of the same name unless a mapping fills those. A column without a field is dropped."""
    row = {name: source.get(name) for name in schema.fields}
    for mapping in mappings:
        value = source.get(mapping["sourceFieldName"])
        if mapping["mappingFunction"] and value is not None:
            value = index_key(expect(value, str, "The input of base64Encode"))
        row[mapping["targetFieldName"]] = value
    for name, value in row.items():
        if isinstance(value, int | float):
            row[name] = _converted(value, schema.type_of(name))
    try:
        return schema.checked(row)
    except SearchError as error:
        raise FailedRow(str(error), str(row[schema.key])) from None


def _converted(value: float, kind: str) -> float | str:
    """A number or a boolean may fill a text column. To Cosmos, 1.0 is the integer 1."""
    number = int(value) if isinstance(value, float) and value.is_integer() else value
    return str(number) if kind == STRING else number
