import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ops.clients import cosmos
from ops.clients.azure import Transport
from ops.clients.cosmos_writer import Writer
from ops.clients.meter import Meter
from ops.clients.retry import RetryPolicy


@pytest.fixture
def waits():
    return []


@pytest.fixture
def meter():
    return Meter()


@pytest.fixture
def database(empty, waits, meter):
    transport = Transport(
        "Cosmos", RetryPolicy(attempts=4, error_attempts=2, first_wait_s=0.001, sleep=waits.append), meter
    )
    with cosmos.connect(empty.variables["COSMOS_ENDPOINT"], empty.variables["COSMOS_KEY"], transport) as client:
        yield client.get_database_client("demi")


@pytest.fixture
def documents(database):
    return Writer(database.get_container_client("documents"))


@pytest.fixture
def tls(tmp_path):
    """A server's context for 127.0.0.1. Its self-signed certificate is in test.pem."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now = datetime.now(UTC)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    unsigned = x509.CertificateBuilder().issuer_name(name).subject_name(name).public_key(key.public_key())
    unsigned = unsigned.serial_number(1).not_valid_before(now).not_valid_after(now + timedelta(days=1))
    certificate = unsigned.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "test.pem").write_bytes(private + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "test.pem")
    return context
