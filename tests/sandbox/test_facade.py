import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from ops.sandbox import Corpus, Sandbox, SandboxError
from ops.sandbox.fill import fill
from ops.sandbox.folder import Contents, Folder

TINY = Contents(Corpus(documents=5, projects=2), "empty")


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    Folder(folder).open(TINY, fill)
    return folder


@pytest.fixture
def folder(template, tmp_path):
    return shutil.copytree(template, tmp_path / "copy")


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False) as client:
        yield client


def test_a_built_folder_is_reopened_as_it_was_left(folder, http):
    with Sandbox(folder) as sandbox:
        assert sandbox.eagle.config["ENVIRONMENT"] == "sandbox"
        sandbox.eagle.config = {"ENVIRONMENT": "test"}
        sandbox.cosmos.put("config", {"id": "public"})
    with Sandbox(folder, Corpus(documents=9), "current") as sandbox:
        assert Contents(sandbox.corpus, sandbox.stored) == TINY
        assert sandbox.cosmos.get("config", "public", "public")
        assert http.get(sandbox.variables["EAGLE_CONFIG_URL"]).json() == {"ENVIRONMENT": "test"}
        assert sandbox.requests == []
    with pytest.raises(httpx.TransportError):
        http.get(sandbox.variables["EAGLE_CONFIG_URL"])


def test_a_copy_uses_its_own_files(folder):
    with Sandbox(folder) as sandbox:
        for name in ("TRACK_PROJECTS_FILE", "BOUNDARIES_DIR", "SEARCH_DEFINITIONS_DIR"):
            assert Path(sandbox.variables[name]) in folder.rglob("*")


def test_a_folder_that_holds_something_else_is_refused_and_untouched(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(SandboxError, match="isn't a sandbox"):
        Sandbox(tmp_path).start()
    assert [entry.name for entry in tmp_path.rglob("*")] == ["data"]


@pytest.mark.parametrize(("manifest", "cause"), [('{"format": 99}', "format 99"), ('{"form', "damaged")])
def test_a_folder_that_this_version_cannot_read_is_refused(folder, manifest, cause):
    Folder(folder).files.manifest.write_text(manifest)
    with pytest.raises(SandboxError, match=cause):
        Sandbox(folder).start()


def test_a_build_that_died_leaves_nothing_in_the_next_one(tmp_path):
    def die(files, contents):
        files.track.touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Folder(tmp_path).open(TINY, die)
    assert Folder(tmp_path).open(TINY, lambda files, contents: None) == TINY
    assert not Folder(tmp_path).files.track.exists()


def test_starts_at_the_same_time_build_once(tmp_path):
    builds = []

    def counted(files, contents):
        builds.append(contents)
        fill(files, contents)

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: Folder(tmp_path).open(TINY, counted), range(2))) == [TINY, TINY]
    assert builds == [TINY]


def test_track_serves_the_files_current_content_to_a_client_with_the_secret(folder, http):
    with Sandbox(folder) as sandbox:
        track = sandbox.track_variables
        export = [{"track_project_id": 7, "name": "Pika Pass", "type_name": "Mines"}]
        Path(sandbox.variables["TRACK_PROJECTS_FILE"]).write_text(json.dumps(export), "utf-8-sig")
        token_url = f"{track['KEYCLOAK_URL']}/realms/{track['KEYCLOAK_REALM']}/protocol/openid-connect/token"
        projects_url = f"{track['TRACK_API_BASE']}/api/v1/projects"
        form = {"grant_type": "client_credentials", "client_id": track["TRACK_CLIENT_ID"]}
        assert http.post(token_url, data=form | {"client_secret": "wrong"}).status_code == 401
        assert http.get(projects_url).status_code == 401
        token = http.post(token_url, data=form | {"client_secret": track["TRACK_CLIENT_SECRET"]}).json()
        (project,) = http.get(projects_url, headers={"Authorization": f"Bearer {token['access_token']}"}).json()
    assert (project["id"], project["type"], project["proponent"]) == (7, {"name": "Mines"}, None)


def test_audit_keeps_only_events_that_were_properly_sent(folder, http):
    with Sandbox(folder) as sandbox:
        endpoint, rule = sandbox.audit_variables.values()
        url = f"{endpoint}/dataCollectionRules/{rule}/streams/Custom-DemiAudit_CL"
        version, event = {"api-version": "2023-01-01"}, {"Action": "document.delete"}
        assert http.post(url, json=[event]).status_code == 400
        assert http.post(url, params=version, json=event).status_code == 400
        assert http.post(url, params=version, json=[event]).status_code == 204
        assert sandbox.audit.events == [event]


def test_audit_takes_a_takedowns_event_and_no_column_that_the_stream_lacks(folder, http):
    event = {"Action": "record.takedown", "Outcome": "success", "TargetType": "project", "TargetId": "1"}
    event |= {"ProjectId": "1", "Detail": {"from": 4, "to": 2, "confirmed": True, "reason": "A privacy breach"}}
    event |= dict.fromkeys(("ActorId", "ActorName", "ActorType", "ActorRoles", "SourceIp"), "text")
    with Sandbox(folder) as sandbox:
        endpoint, rule = sandbox.audit_variables.values()
        url = f"{endpoint}/dataCollectionRules/{rule}/streams/Custom-DemiAudit_CL?api-version=2023-01-01"
        sent = [event, event | {"Reason": "text"}, event | {"ActorRoles": ["sysadmin"]}]
        assert [http.post(url, json=[each]).status_code for each in sent] == [204, 400, 400]
        assert sandbox.audit.events == [event]
