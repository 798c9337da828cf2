"""What every request must get right, whatever its route."""

from __future__ import annotations

import re
from urllib.parse import urlencode

import orjson

from ops.model.rows import Row
from ops.sandbox.http import Request
from ops.sandbox.search.errors import SearchError, expect

MAX_BODY_BYTES = 16 * 1024 * 1024


class Call:
    """A request that carries an API version, and no option but the ones its route takes."""

    def __init__(self, request: Request) -> None:
        if len(request.body) > MAX_BODY_BYTES:
            raise SearchError("The request is larger than 16 MB.", 413)
        self._request = request
        self.headers = request.headers
        self.options = {name: values[-1] for name, values in request.query.items()}
        version = self.options.pop("api-version", "")
        if not re.fullmatch(r"\d{4}-\d\d-\d\d(-preview)?", version, re.IGNORECASE):
            raise SearchError("Invalid or missing api-version query string parameter.")
        self.preview = version.lower().endswith("-preview")
        self.origin = f"http://{request.headers.get('host', '127.0.0.1')}"
        self.url = f"{self.origin}{request.path}?{urlencode(request.query, doseq=True)}"

    def allow_options(self, *names: str) -> None:
        if unknown := sorted(self.options.keys() - set(names)):
            raise SearchError(f"The sandbox doesn't support the query parameter '{unknown[0]}' here.")

    def body(self) -> Row:
        try:
            return expect(self._request.json, dict, "The request's body")
        except orjson.JSONDecodeError as error:
            raise SearchError(f"The request's body is not JSON: {error}.") from None
