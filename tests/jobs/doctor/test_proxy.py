"""Cosmos's SDK moves on to the account's regional host. Here that is a name in .invalid, sent only to a local proxy."""

import os

import pytest

from ops.sandbox.http import Reply, Server
from tests.jobs.doctor.helpers import assert_fails, doctor, findings, show

REGIONAL = "demi-canadacentral.invalid"


@pytest.fixture
def behind_a_proxy(current, monkeypatch):
    """`behind_a_proxy(handler)` runs the doctor with a no_proxy that names only the account's own host."""

    def advertise(account):
        if "writableLocations" in account:
            region = [{"name": "Canada Central", "databaseAccountEndpoint": f"http://{REGIONAL}/"}]
            account |= {"writableLocations": region, "readableLocations": region}

    def run_with(handler):
        proxies.append(Server("cosmos", handler))
        monkeypatch.setenv("http_proxy", proxies[0].url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        return doctor(current)

    proxies = []
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    show(current, "cosmos", "", advertise)
    yield run_with
    proxies[0].stop()


def test_a_regional_host_that_the_proxy_cant_reach_fails_with_the_host_to_list(behind_a_proxy):
    job = behind_a_proxy(lambda request: Reply(403, {"message": "Blocked by the account's firewall."}))

    assert_fails(job, ("Cosmos", f"{REGIONAL} (through the proxy in http_proxy", f"Add {REGIONAL} to no_proxy"))
    assert "proxy" not in findings(job)["Proxy and certificates"].found  # it speaks only of the hosts that it names


def test_one_that_it_can_reach_is_a_note(current, behind_a_proxy):
    job = behind_a_proxy(lambda request: current.answer(request, current.cosmos.handle))

    assert (job.result.status, findings(job)["Cosmos"].state) == ("passed", "note")
    assert REGIONAL in findings(job)["Cosmos"].found
