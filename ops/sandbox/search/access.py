"""Who may send which request: the admin key may send any, and an identity what its roles allow."""

from __future__ import annotations

import re
from collections.abc import Collection
from urllib.parse import unquote

from ops.sandbox.http import Request
from ops.sandbox.search.errors import SearchError

DATA_CONTRIBUTOR = "Search Index Data Contributor"
SERVICE_CONTRIBUTOR = "Search Service Contributor"
READER = "Reader"

_ROWS = re.compile(r"/indexes\('[^'/]+'\)/docs")


class Access:
    def __init__(self, key: str) -> None:
        self.roles: dict[str, Collection[str]] = {}  # by bearer token
        self.reader_sees_status = True  # likely, but the docs promise only the definitions
        self._key = key

    def check(self, request: Request) -> None:
        """Raise the 401 or 403 with which the service would refuse the request."""
        if "api-key" in request.headers:
            if request.headers["api-key"] != self._key:
                raise SearchError("The api-key is wrong.", 403)
            return
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.roles:
            raise SearchError("The request has no api-key, and no valid token.", 401)
        if self._roles_that_allow(request).isdisjoint(self.roles[token]):
            raise SearchError("Authorization failed.", 403)

    def _roles_that_allow(self, request: Request) -> set[str]:
        path = unquote(request.path)
        if _ROWS.match(path):
            return {DATA_CONTRIBUTOR}
        is_for_readers = request.method == "GET" and (self.reader_sees_status or not path.endswith("/search.status"))
        return {SERVICE_CONTRIBUTOR, READER} if is_for_readers else {SERVICE_CONTRIBUTOR}
