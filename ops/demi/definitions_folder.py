"""Reading a folder of search definitions, laid out as DEMI keeps them: indexes/, datasources/ and indexers/."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from ops.clients.decoding import kind_of, read_json
from ops.errors import Failed, Refused
from ops.model.rows import Row
from ops.model.search_definitions import NOUNS, Kind, for_put
from ops.runs.parameters import did_you_mean

Catalog = dict[Kind, dict[str, Row]]  # by kind and name, in the order of the PUTs
_Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,127}$")]


class _Field(BaseModel):
    name: str
    type: str


class _Index(BaseModel):
    name: _Name
    fields: list[_Field]


class _Container(BaseModel):
    name: str
    query: str | None = None


class _DataSource(BaseModel):
    name: _Name
    type: str
    container: _Container


class _Mapping(BaseModel):
    sourceFieldName: str  # noqa: N815
    targetFieldName: str | None = None  # noqa: N815


class _Indexer(BaseModel):
    name: _Name
    dataSourceName: str  # noqa: N815
    targetIndexName: str  # noqa: N815
    fieldMappings: list[_Mapping] | None = None  # noqa: N815
    schedule: Row | None = None


_SCHEMAS: dict[Kind, type[BaseModel]] = {"indexes": _Index, "datasources": _DataSource, "indexers": _Indexer}


def read_folder(folder: Path) -> Catalog:
    catalog: Catalog = {kind: {} for kind in NOUNS}
    for kind, definitions in catalog.items():
        for path in sorted((folder / kind).glob("[!.]*.[jJ][sS][oO][nN]")):
            definition = _read(kind, path)
            if definition["name"] in definitions:
                raise Refused(f"Two files in {path.parent} define {definition['name']}. One is {path.name}.")
            definitions[definition["name"]] = definition
    if not any(catalog.values()):
        raise Refused(f"{folder} has no definitions. It should have indexes/, datasources/ and indexers/.")
    return catalog


def _read(kind: Kind, path: Path) -> Row:
    content = read_json(path)
    if not isinstance(content, dict):
        raise Failed(f"{path} must be one JSON object, but is {kind_of(content)}.")
    try:
        _SCHEMAS[kind].model_validate(content)
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        raise Failed(f"{path} isn't a valid {NOUNS[kind]}. {problems}.") from None
    if kind == "indexes":
        [(name, times)] = Counter(field["name"] for field in content["fields"]).most_common(1) or [("", 0)]
        if times > 1:
            raise Failed(f"{path} defines the field {name} {times} times.")
    return for_put(content)


def choose(catalog: Catalog, only: Sequence[str] | None, data_sources: Sequence[str]) -> Catalog:
    """Cut the catalog down to the names given. An index or indexer includes the other, and their data source."""
    known = [*catalog["indexes"], *catalog["indexers"]]
    unknown = [f"There is no index or indexer {n}. {did_you_mean(n, known)}" for n in only or () if n not in known]
    sources = catalog["datasources"]
    unknown += [f"There is no data source {n}. {did_you_mean(n, sources)}" for n in data_sources if n not in sources]
    if unknown:
        raise Refused(" ".join(unknown))
    if only is None:
        return catalog
    indexers = {name: each for name, each in catalog["indexers"].items() if {name, each["targetIndexName"]} & {*only}}
    index_names = {*only, *(indexer["targetIndexName"] for indexer in indexers.values())}
    source_names = {*data_sources, *(indexer["dataSourceName"] for indexer in indexers.values())}
    return {
        "indexes": {name: each for name, each in catalog["indexes"].items() if name in index_names},
        "datasources": {name: each for name, each in sources.items() if name in source_names},
        "indexers": indexers,
    }
