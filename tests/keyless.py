"""Fixtures for a job that signs in as an identity. Its token is a static one, and goes to loopback over TLS."""

import ssl
import time
from contextlib import ExitStack, nullcontext
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from azure.core.credentials import AccessToken
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ops.sandbox.http import Server
from ops.sandbox.search.access import DATA_CONTRIBUTOR

TOKEN = "static-token"
CLIENT_ID = "standing-identity"


class StaticCredential:
    def get_token(self, *scopes, **options):
        return AccessToken(TOKEN, int(time.time()) + 3600)


def write_certificate(path):
    """Write a self-signed certificate for 127.0.0.1 with its key, and return the path."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now = datetime.now(UTC)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    unsigned = x509.CertificateBuilder().issuer_name(name).subject_name(name).public_key(key.public_key())
    unsigned = unsigned.serial_number(1).not_valid_before(now).not_valid_after(now + timedelta(days=1))
    certificate = unsigned.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(pem))
    return path


@pytest.fixture
def tls(tmp_path):
    """A server's context for 127.0.0.1. Its self-signed certificate is in test.pem."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(write_certificate(tmp_path / "test.pem"))
    return context


@pytest.fixture
def serve_keyless(tls, tmp_path, monkeypatch):
    """`serve_keyless(service, handler)` is the address of a server to which jobs in this process send the token."""
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", lambda transport: nullcontext(StaticCredential()))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "test.pem"))

    def serve(service, handler):
        server = Server(service, handler)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        stack.callback(server.stop)
        return server.url.replace("http", "https")

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def as_devbox(serve_keyless):
    """`as_devbox(sandbox, *roles)` is the `env` for `run`, as an identity with the devbox's standing role and these.

    Only AI Search is keyless. Faults and `sandbox.requests` work as before, and a second call replaces the roles.
    """

    def variables(sandbox, *roles):
        sandbox.search.access.roles[TOKEN] = {DATA_CONTRIBUTOR, *roles}
        url = serve_keyless("search", lambda request: sandbox.answer(request, sandbox.search.handle))
        return {"SEARCH_ENDPOINT": url, "SEARCH_KEY": None, "AZURE_CLIENT_ID": CLIENT_ID}

    return variables
