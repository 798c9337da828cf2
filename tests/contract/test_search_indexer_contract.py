"""What the rollout assumes of data sources and indexers, stated through the SDK alone."""

import json

import pytest

from tests.contract.search_service import MARKS, SOURCE, SOURCE_IDENTITY, connect, eventually, scratch_index

pytestmark = [*MARKS, pytest.mark.skipif(not (SOURCE and SOURCE_IDENTITY), reason="No Cosmos account is named")]


class Pipeline:
    """A data source and an indexer that fill a scratch index with the ids of the projects."""

    def __init__(self, service, name):
        self.service, self.name = service, name

    def put_source(self, connection_string, identity, **others):
        source = {
            "name": self.name,
            "type": "cosmosdb",
            "credentials": {"connectionString": connection_string},
            "identity": {
                "@odata.type": "#Microsoft.Azure.Search.DataUserAssignedIdentity",
                "userAssignedIdentity": identity,
            },
            "container": {
                "name": "projects",
                "query": "SELECT c.id, c._ts FROM c WHERE c._ts >= @HighWaterMark ORDER BY c._ts",
            },
            "dataChangeDetectionPolicy": {
                "@odata.type": "#Microsoft.Azure.Search.HighWaterMarkChangeDetectionPolicy",
                "highWaterMarkColumnName": "_ts",
            },
        }
        self.service.preview.create_or_update_data_source_connection(source | others)

    def history(self):
        return self.service.indexers.get_indexer_status(self.name).as_dict()["executionHistory"]

    def ended(self):
        return [entry for entry in self.history() if entry["status"] not in ("reset", "inProgress")]

    def run(self):
        """The entry of a run that is asked for now. It may wait in the service's queue first."""
        before = len(self.ended())
        self.service.indexers.run_indexer(self.name)
        eventually(lambda: len(self.ended()) > before, within_s=600)
        return self.ended()[0]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with connect(tmp_path_factory.mktemp("search")) as service:
        yield service


@pytest.fixture
def pipeline(service):
    with scratch_index(service.indexes) as index:
        pipeline = Pipeline(service, index.name)
        pipeline.put_source(SOURCE, SOURCE_IDENTITY)
        try:
            indexer = dict.fromkeys(("name", "dataSourceName", "targetIndexName"), index.name)
            service.indexers.create_indexer(indexer)
            eventually(pipeline.ended, within_s=600)
            yield pipeline
        finally:
            service.indexers.delete_indexer(index.name)
            service.indexers.delete_data_source_connection(index.name)


def mark(entry, which):
    return float(json.loads(entry[f"{which}TrackingState"].lower())["highwatermark"])


def test_a_run_that_has_ended_names_its_marks_in_one_spelling_or_the_other(pipeline):
    [first] = pipeline.ended()
    assert mark(first, "initial") == -1
    assert mark(pipeline.run(), "initial") == mark(first, "final") > 0


def test_a_reset_is_in_the_history_and_the_next_run_begins_without_a_mark(pipeline):
    pipeline.service.indexers.reset_indexer(pipeline.name)
    eventually(lambda: pipeline.history()[0]["status"] == "reset")
    assert mark(pipeline.run(), "initial") == -1


def test_only_the_preview_version_shows_the_identity_and_none_the_connection_string(pipeline):
    stable, preview = (
        client.get_data_source_connection(pipeline.name).as_dict()
        for client in (pipeline.service.indexers, pipeline.service.preview)
    )
    assert "identity" not in stable
    assert preview["identity"]["userAssignedIdentity"].lower() == SOURCE_IDENTITY.lower()
    assert stable["credentials"] == preview["credentials"] == {"connectionString": None}


def test_a_wrong_identity_is_accepted_and_fails_the_run(pipeline):
    pipeline.put_source(SOURCE, f"{SOURCE_IDENTITY}-wrong")
    assert "fail" in pipeline.run()["status"].lower()


def test_a_put_of_a_description_keeps_the_sign_in_and_the_mark(pipeline):
    pipeline.put_source("<unchanged>", SOURCE_IDENTITY, description="[a note]")
    assert pipeline.service.indexers.get_data_source_connection(pipeline.name).description == "[a note]"
    run = pipeline.run()
    assert run["status"] == "success"
    assert mark(run, "initial") > 0
