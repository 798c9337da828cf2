"""The environment variables that locate DEMI and its sources. Each field is its variable's name in lower case."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from ops.errors import Refused
from ops.model.chunks import VERSION_1_FIELDS, ParentFields
from ops.runs.paths import Location


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// address")
    if parts.username or parts.password:
        raise ValueError("must not contain a user name or password")
    return url.rstrip("/")


def _account_key(key: SecretStr) -> SecretStr:
    try:
        base64.b64decode(key.get_secret_value(), validate=True)
    except ValueError:
        raise ValueError("isn't an account key, which is base64") from None
    return key


def _field_names(text: str) -> tuple[str, ...]:
    """Parse field names split by commas or spaces, or an array pasted from the app, into a fixed order."""
    names = set(re.findall(r"""[^\s,;'"\[\]]+""", text))
    return (*(name for name in VERSION_1_FIELDS if name in names), *sorted(names.difference(VERSION_1_FIELDS)))


Address = Annotated[str, AfterValidator(_address)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    cosmos_endpoint: Address | None = None
    cosmos_key: Annotated[SecretStr, AfterValidator(_account_key)] | None = None
    cosmos_nosql_database: str = "demi"

    search_endpoint: Address | None = None
    search_key: SecretStr | None = None
    search_index: str = "chunks"
    search_index_documents: str = "documents"
    search_index_projects: str = "projects"
    search_definitions_dir: Location | None = None
    ds_sub: str | None = None
    ds_rg: str | None = None
    ds_identity_id: str | None = None

    eagle_api_base: Address | None = None
    eagle_config_url: Address | None = None
    seed_fetch_timeout_ms: PositiveInt = 120_000

    track_projects_file: Location | None = None
    track_api_base: Address | None = None
    track_client_id: str | None = None
    track_client_secret: SecretStr | None = None
    keycloak_url: Address = "https://dev.loginproxy.gov.bc.ca/auth"
    keycloak_realm: str = "eao-epic"
    boundaries_dir: Location | None = None

    chunk_parent_fields_version: Annotated[int, Field(ge=1, lt=2**31)] = 1  # the index stores it as an Int32
    chunk_parent_fields: Annotated[tuple[str, ...], BeforeValidator(_field_names)] = VERSION_1_FIELDS

    chunk_restamp_queue: str | None = None
    azurewebjobsstorage__accountname: Annotated[str, Field(pattern="^[a-z0-9]{3,24}$")] | None = None
    azurewebjobsstorage: SecretStr | None = None  # a connection string, for Azurite

    reconcile_log: Location | None = None
    audit_dcr_endpoint: Address | None = None
    audit_dcr_immutable_id: str | None = None

    @field_validator("chunk_parent_fields")
    @classmethod
    def _check_against_version(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        version = info.data.get("chunk_parent_fields_version")  # None if the version failed its own validation
        return ParentFields(names, version).names if version else names

    @property
    def parent_fields(self) -> ParentFields:
        return ParentFields(self.chunk_parent_fields, self.chunk_parent_fields_version)

    @classmethod
    def read(cls, variables: Mapping[str, str]) -> Self:
        """Validate the variables, or refuse with every reason. An empty variable counts as unset."""
        values = {name.lower(): value.strip() for name, value in variables.items() if value.strip()}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            reasons = (f"{str(p['loc'][0]).upper()}: {p['msg'].removeprefix('Value error, ')}." for p in error.errors())
            raise Refused(" ".join(reasons)) from None
