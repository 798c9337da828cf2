import pytest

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
