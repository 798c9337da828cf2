"""The loopback HTTP server that every stand-in sits behind."""

from __future__ import annotations

import socket
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

import orjson


@dataclass(frozen=True)
class Request:
    service: str
    method: str
    path: str  # still percent-encoded, since an id may hold an encoded slash
    query: Mapping[str, list[str]]
    headers: Mapping[str, str]  # names in lower case
    body: bytes

    @cached_property
    def json(self) -> Any:
        return orjson.loads(self.body)


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any = None  # bytes go out as they are, None as no body, anything else as JSON
    headers: Mapping[str, str] = field(default_factory=dict)


class Hangup(Exception):
    """Raised by a handler to close the connection without an answer."""


Handler = Callable[[Request], Reply]


class Server(ThreadingHTTPServer):
    """Serves one handler on a free loopback port, from a background thread."""

    request_queue_size = 64

    def __init__(self, service: str, handler: Handler) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.service, self.handler = service, handler
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(None,), daemon=True).start()

    def stop(self) -> None:
        self.socket.shutdown(socket.SHUT_RDWR)  # wakes the thread, which would otherwise have to poll
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stay quiet when a client is killed mid-request. A handler's own fault is answered as a 500."""


class _Connection(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _answer(self) -> None:
        url = urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        query = parse_qs(url.query, keep_blank_values=True)
        request = Request(self.server.service, self.command, url.path, query, headers, body)
        try:
            if len(body) < length:
                raise Hangup
            self._send(self.server.handler(request))
        except (Hangup, ConnectionError):
            self.close_connection = True
        except Exception:
            self._send(Reply(500, {"message": traceback.format_exc()}))

    def _send(self, reply: Reply) -> None:
        body = b"" if reply.body is None else reply.body if isinstance(reply.body, bytes) else orjson.dumps(reply.body)
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _answer  # noqa: N815
