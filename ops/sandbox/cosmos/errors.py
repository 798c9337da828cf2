"""A refusal, as Cosmos words one."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus

from ops.sandbox.http import Reply


class CosmosError(Exception):
    def __init__(self, status: int, message: str, substatus: int = 0, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.substatus = substatus
        self.headers = {"x-ms-substatus": str(substatus), **(headers or {})}

    def reply(self) -> Reply:
        code = HTTPStatus(self.status).phrase.replace(" ", "")
        return Reply(self.status, {"code": code, "message": str(self)}, self.headers)
