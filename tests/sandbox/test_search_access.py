"""What each role allows on AI Search, as a job's clients see it."""

import pytest

from ops.clients.azure import ServiceError
from ops.demi.indexers import read_indexer
from ops.jobs.seed import Seed
from ops.runs.services import Writers
from ops.sandbox.faults import search_write
from tests import world
from tests.clients.helpers import open_services
from tests.support import run


def is_allowed(call, *arguments):
    try:
        call(*arguments)
    except ServiceError as error:
        return False if error.status == 403 and error.missing_role else error
    return True


@pytest.mark.parametrize(
    ("roles", "reads", "writes"),
    [([], False, False), (["Reader"], True, False), (["Search Service Contributor"], True, True)],
)
def test_definitions_and_status_need_more_than_the_standing_role(current, as_devbox, roles, reads, writes):
    with open_services(current, **as_devbox(current, *roles)) as services:
        assert services.index("projects").count() == 10
        assert is_allowed(services.definitions.index, "projects") is reads
        assert is_allowed(services.definitions.indexers) is reads
        assert is_allowed(services.definitions.history, "projects-indexer") is reads
        assert is_allowed(Writers(services).definitions().reset, "projects-indexer") is writes


def test_under_its_switch_a_reader_gets_definitions_and_no_status(current, as_devbox):
    current.search.access.reader_sees_status = False
    with open_services(current, **as_devbox(current, "Reader")) as services:
        assert services.definitions.index("projects")
        assert read_indexer(services, "projects").health == "unread"


def test_the_standing_role_writes_index_rows(current, as_devbox):
    world.eagle_unpublishes_project(current, "5")

    run(Seed, current, as_devbox(current), live=True)

    assert world.public_sees(current, "5") == set()
    assert {request.headers["authorization"] for request in filter(search_write(), current.requests)} == {
        "Bearer static-token"
    }
