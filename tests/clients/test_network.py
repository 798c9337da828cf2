"""Proxies and certificates. Every server and proxy here is on loopback, and a name in .invalid is only sent to one."""

import os
import ssl
from contextlib import closing

import pytest
from azure.core.rest import HttpRequest

from ops.clients import network
from ops.clients.azure import Transport
from ops.clients.network import route_to
from ops.clients.retry import RetryPolicy
from ops.clients.web import Web
from ops.errors import Failed
from ops.jobs.seed import Seed
from ops.sandbox.faults import answer, eagle_page
from ops.sandbox.http import Reply, Server
from tests.support import run

ONCE = RetryPolicy(error_attempts=1)


def through_httpx(url):
    with closing(Web(ONCE, timeout_s=10)) as web:
        return web.send("a page", "GET", url).content


def through_an_azure_sdk(url):
    with Transport("Azure", ONCE) as transport:
        return transport.send(HttpRequest("GET", url)).read()


@pytest.fixture(autouse=True)
def _no_machine_settings(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in network.CERTIFICATE_VARIABLES:
            monkeypatch.delenv(name)


@pytest.fixture(params=[through_httpx, through_an_azure_sdk])
def get(request):
    return request.param


@pytest.fixture
def proxied():
    return []


@pytest.fixture
def proxy(proxied):
    def handle(request):
        proxied.append(request.headers["host"])
        return Reply(200, b"from the proxy")

    server = Server("proxy", handle)
    yield server
    server.stop()


@pytest.fixture
def secure_url(tls):
    server = Server("secure", lambda request: Reply(200, b"secure"))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    yield server.url.replace("http", "https")
    server.stop()


def test_a_job_reaches_loopback_directly_whatever_the_variables_say(current, proxy, proxied, monkeypatch, tmp_path):
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
    monkeypatch.setenv("no_proxy", "fd00::/8,10.0.0.0/8")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))

    assert run(Seed, current).result.status == "passed"
    assert proxied == []


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_another_host_is_reached_through_the_proxy(get, proxy, proxied, monkeypatch, variable, scheme):
    monkeypatch.setenv(variable, scheme + proxy.url.removeprefix("http://"))
    monkeypatch.setenv("no_proxy", "fd00::/8,::1")

    assert get("http://eagle.invalid/") == b"from the proxy"
    assert proxied == ["eagle.invalid"]


@pytest.mark.parametrize("host", ["localhost", "[::1]", "127.0.0.2", "[fe80::1]", "api.listed.invalid:8080"])
def test_a_local_or_listed_host_has_no_proxy_in_its_route(proxy, monkeypatch, host):
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "fd00::/8, .listed.invalid")

    assert route_to(f"http://{host}/").proxy is None


def test_a_proxy_that_refuses_is_named_without_its_password(get, proxy, monkeypatch):
    monkeypatch.setenv("https_proxy", proxy.url.replace("//", "//user:secret@"))

    with pytest.raises(Failed, match=r"azure\.invalid \(through the proxy in https_proxy") as failure:
        get("https://azure.invalid/")
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize("address", ["socks5://user:secret@127.0.0.1:{port}", "http://127.0.0.1:{port}x"])
def test_a_proxy_that_cant_be_used_is_named(get, proxy, monkeypatch, address):
    monkeypatch.setenv("ALL_PROXY", address.format(port=proxy.server_port))

    with pytest.raises(Failed, match="ALL_PROXY isn't the address of an HTTP proxy") as failure:
        get("https://azure.invalid/")
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_certificate_is_trusted_only_once_a_variable_names_it(get, secure_url, monkeypatch, tmp_path, variable):
    with pytest.raises(Failed, match="No answer"):
        get(secure_url)

    monkeypatch.setenv(variable, str(tmp_path / "test.pem"))
    assert get(secure_url) == b"secure"


@pytest.mark.parametrize("name", ["gone.pem", "junk.pem"])
def test_a_certificate_file_that_cant_be_read_is_named(get, secure_url, monkeypatch, tmp_path, name):
    (tmp_path / "junk.pem").write_text("junk")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))

    with pytest.raises(Failed, match=f"SSL_CERT_FILE names .*{name}"):
        get(secure_url)


def test_plain_http_loads_no_certificates(get, proxy, monkeypatch):
    loaded = []
    network._load_certificates.cache_clear()
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *arguments, **options: loaded.append(arguments))

    assert get(proxy.url)
    assert loaded == []


def test_a_redirect_from_eagle_names_the_new_address_and_isnt_followed(current, proxy, proxied):
    moved = answer(301, headers={"Location": f"{proxy.url}/api/v2/search?dataset=Project"})
    current.faults.on(eagle_page("Project"), moved, times=None)

    assert f"It has moved to {proxy.url}/api/v2/search." in run(Seed, current).result.message
    assert proxied == []
