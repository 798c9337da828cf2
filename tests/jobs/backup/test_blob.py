"""A Blob container in Azurite, reached with a static token over TLS, and without a key."""

import base64
import json
import os
import re
import secrets
import shutil
import subprocess
import time
from contextlib import nullcontext

import pytest
from azure.core.credentials import AccessToken
from azure.storage.blob import BlobLeaseClient, ContainerClient

from ops.clients import blobs
from ops.jobs.backup import Backup
from ops.jobs.recover import Recover
from tests.jobs.backup.helpers import back_up, lose, recover, text
from tests.keyless import write_certificate
from tests.support import ROOT, run, variables

AZURITE = shutil.which("azurite-blob", path=ROOT / ".ci/tools/node_modules/.bin") or shutil.which("azurite-blob")
pytestmark = pytest.mark.skipif(not AZURITE, reason="Azurite isn't installed")


class StaticCredential:
    """Azurite checks a token's issuer, audience and times, and not its signature."""

    def get_token(self, *scopes, **options):
        now = int(time.time())
        claims = {"iss": "https://sts.windows.net/t/", "aud": "https://storage.azure.com"}
        parts = ({"alg": "none"}, claims | {"iat": now - 60, "nbf": now - 60, "exp": now + 3600})
        encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
        return AccessToken(".".join([*encoded, ""]), now + 3600)


@pytest.fixture(scope="module")
def account(tmp_path_factory):
    """A running Azurite's address, and its certificate."""
    pem = write_certificate(tmp_path_factory.mktemp("azurite") / "test.pem")
    flags = ["--blobHost", "127.0.0.1", "--blobPort", "0", "--disableTelemetry", "--inMemoryPersistence", "--silent"]
    flags += ["--oauth", "basic", "--cert", pem, "--key", pem]
    env = os.environ | {"AZURITE_ACCOUNTS": f"demi:{base64.b64encode(secrets.token_bytes(32)).decode()}"}
    with subprocess.Popen([AZURITE, *flags], stdout=subprocess.PIPE, text=True, env=env, cwd=pem.parent) as process:
        try:
            url = next(found[1] for line in process.stdout if (found := re.search(r"listens on (\S+)", line)))
            yield f"{url}/demi", str(pem)
        finally:
            process.kill()


@pytest.fixture
def container(account, monkeypatch):
    """A client of a container that isn't made yet."""
    url, pem = account
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", lambda transport: nullcontext(StaticCredential()))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", pem)
    with ContainerClient(url, secrets.token_hex(4), StaticCredential(), api_version=blobs.API_VERSION) as client:
        yield client


def test_text_is_saved_to_a_container_forgotten_there_and_recovered_from_it(demi, container, ids):
    container.create_container()
    kept, forgotten = text(demi, ids[0]), ids[1]
    back_up(demi, container.url)
    back_up(demi, container.url, forget=forgotten, live=True)
    lose(demi, ids[0], forgotten)

    assert back_up(demi, container.url).result.counters["lackingText"] == 1
    assert recover(demi, f"{container.url}/manifests/000001.json").result.counters["documents"] == 1
    recover(demi, container.url, live=True)

    assert (text(demi, ids[0]), text(demi, forgotten)) == (kept, {})
    assert len(list(container.list_blob_names(name_starts_with="chunks/"))) == 1


def test_a_container_that_is_missing_or_has_anonymous_access_gets_nothing(demi, container):
    assert "HTTP 404" in run(Backup, demi, to=container.url).result.message
    container.create_container(public_access="blob")

    for job in (run(Backup, demi, to=container.url), run(Recover, demi, from_=container.url)):
        assert (job.result.status, "anonymous access" in job.result.message) == ("refused", True)
    assert list(container.list_blob_names()) == []


def test_the_lease_keeps_a_second_backup_out_and_stops_one_that_has_lost_it(demi, container, monkeypatch):
    container.create_container()
    first = Backup({"to": container.url}, variables(demi))
    first.read_store()
    assert "Another backup is writing" in run(Backup, demi, to=container.url).result.message

    BlobLeaseClient(container).break_lease(0)
    back_up(demi, container.url)
    saved = list(container.list_blob_names())
    monkeypatch.setattr(blobs, "RENEW_AFTER_S", 0)
    first.save()

    assert (first.result.status, "taken over" in first.result.message) == ("failed", True)
    assert list(container.list_blob_names()) == saved
    assert back_up(demi, container.url).outcome.number == 2
