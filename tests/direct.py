"""Hand a job's requests to a sandbox in this process, without a socket, which saves a third of the CPU.

Everything above the transports of `requests` and `httpx` is real, and so is the sandbox. The tests of the clients and
of the command use sockets.
"""

import traceback
from contextlib import contextmanager
from email.utils import formatdate
from functools import partial
from types import SimpleNamespace
from urllib.parse import parse_qs, urlencode, urlsplit

import httpx
import orjson
import requests
import urllib3
from azure.cosmos._routing.routing_map_provider import PartitionKeyRangeCache
from requests.structures import CaseInsensitiveDict

from ops.clients import web
from ops.sandbox import facade
from ops.sandbox.http import Hangup, Reply, Request, Server


def exchange(service, handle, method, url, headers, body):
    """The status, headers and body that the service's server would send."""
    url = urlsplit(url)
    body = body or b""
    headers = {name.lower(): str(value) for name, value in headers.items()}
    query = parse_qs(url.query, keep_blank_values=True) if url.query else {}
    headers |= {"host": url.netloc, "content-length": str(len(body))}
    reply = handle(Request(service, method, url.path, query, headers, body))
    body = b"" if reply.body is None else reply.body if isinstance(reply.body, bytes) else orjson.dumps(reply.body)
    return reply.status, {"Content-Type": "application/json", **reply.headers}, body


def respond(answer, method, url, headers, data=None, params=None, **_):
    """What `requests` would return, where `answer` takes the method, address, headers and body."""
    url += f"?{urlencode(params)}" if params else ""
    try:
        status, headers, body = answer(method, url, headers, data.encode() if isinstance(data, str) else data)
    except Hangup:
        raise requests.ConnectionError(urllib3.exceptions.ProtocolError("Connection aborted.")) from None
    response = requests.Response()
    response.status_code = status
    response.headers = CaseInsensitiveDict(headers)
    response.raw = SimpleNamespace(close=lambda: None)
    response._content, response._content_consumed = body, True  # as once a body has been read
    return response


def respond_to_httpx(answer, request):
    """What an `httpx` transport would return."""
    try:
        status, headers, body = answer(request.method, str(request.url), request.headers, request.read())
    except Hangup:
        raise httpx.RemoteProtocolError("The server closed the connection.") from None
    return httpx.Response(status, headers=headers, content=body)


@contextmanager
def partition_ranges_kept(sandbox):
    """Spare each run after the first asking for every container's partition key ranges, which never change.

    The SDK shares them among the clients of one endpoint, and would forget them when a run closes the last.
    """
    cache = PartitionKeyRangeCache(SimpleNamespace(url_connection=sandbox.variables["COSMOS_ENDPOINT"]))
    try:
        yield
    finally:
        cache.release()


def skip_the_sockets(monkeypatch):
    """Do this for each sandbox that this process starts from now on. Requests to any other address go on as before."""
    servers = {}
    send, send_httpx = requests.Session.request, httpx.HTTPTransport.handle_request

    def serve(service, handler):
        server = Server(service, handler)
        servers[urlsplit(server.url).netloc] = server
        return server

    def handle(server, request):
        try:
            return server.handler(request)
        except Hangup:
            raise
        except Exception:  # as the server has it
            return Reply(500, {"message": traceback.format_exc()})

    def answer(method, url, headers, body):
        server = servers[urlsplit(url).netloc]
        status, headers, body = exchange(server.service, partial(handle, server), method, url, headers, body)
        return status, CaseInsensitiveDict({"Date": formatdate(usegmt=True)} | headers), body

    def request(session, method, url, **options):
        is_ours = urlsplit(url).netloc in servers
        return respond(answer, method, url, **options) if is_ours else send(session, method, url, **options)

    def handle_request(transport, request):
        is_ours = request.url.netloc.decode() in servers
        return respond_to_httpx(answer, request) if is_ours else send_httpx(transport, request)

    monkeypatch.setattr(web, "run_stoppably", lambda work, _: work())  # its thread is for a socket that stalls
    monkeypatch.setattr(facade, "Server", serve)
    monkeypatch.setattr(requests.Session, "request", request)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle_request)
