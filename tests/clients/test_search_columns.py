"""AI Search reports a missing column only in its message: "Could not find a property named 'x' on type '…'"."""

import pytest

from ops.clients.azure import ServiceError
from ops.demi.index_rows import lacks_column
from tests.clients.helpers import open_services


@pytest.fixture
def services(current):
    with open_services(current) as opened:
        yield opened


def test_a_column_named_type_is_found_beside_a_missing_one(services):
    assert services.index("documents").columns_among(["type", "absent", "read"]) == ["type", "read"]


def test_only_the_column_that_the_service_names_is_missing(services):
    with pytest.raises(ServiceError) as refused:
        services.index("chunks").count("oldtypeId eq null")

    words = ("oldtypeId", "typeId", "type", "chunks", "property")
    assert [word for word in words if lacks_column(refused.value, word)] == ["oldtypeId"]
