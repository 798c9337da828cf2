import ssl

import pytest

from ops.clients import cosmos
from ops.clients.azure import Transport
from ops.clients.cosmos_writer import Writer
from ops.clients.meter import Meter
from ops.clients.retry import RetryPolicy
from tests.clients.helpers import write_certificate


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
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(write_certificate(tmp_path / "test.pem"))
    return context
