"""A rule file is ordinary Python."""

from pathlib import Path

import pytest

from ops.jobs.patch import Patch
from tests import world
from tests.jobs.patch.helpers import only, rule
from tests.support import ROOT, command, run, variables, writes

WITH_A_DATACLASS = """from dataclasses import dataclass
@dataclass
class Mapping:
    region: "str"
assert Mapping.__annotations__["region"] == "str"
"""


@pytest.mark.parametrize(
    ("above", "value"),
    [
        (WITH_A_DATACLASS, "Mapping('Peace').region"),
        ("from pathlib import Path\n", "Path(__file__).with_name('region.txt').read_text()"),
        ("from regions import NORTH\n", "NORTH"),
        ("if __name__ == '__main__':\n    raise SystemExit\n", "__import__('regions').NORTH"),
    ],
    ids=["a dataclass", "__file__", "an import from beside it", "a late import"],
)
def test_it_works_as_python_does_in_a_dry_run_and_from_its_plan(current, monkeypatch, tmp_path, above, value):
    Path("region.txt").write_text("Peace")
    Path("regions.py").write_text("NORTH = 'Peace'")
    plan = run(Patch, current, rule=rule("projects", f"return {{'region': {value}}}", only(1), above)).run.folder.path
    world.app_writes(current, "projects", "1", sector="Edited since")
    monkeypatch.chdir(plan)

    assert run(Patch, current, plan=plan, live=True).result.status == "passed"
    assert world.project(current, "1")["region"] == "Peace"


def test_an_edit_beside_the_rule_counts_in_the_next_run_but_not_in_a_reviewed_plan(current):
    path = rule("projects", "return {'region': NORTH}", "c.id IN ('1', '2')", "from regions import NORTH\n")
    Path("regions.py").write_text("NORTH = 'Reviewed'")
    plan = run(Patch, current, rule=path).run.folder.path
    Path("regions.py").write_text("NORTH = 'Not reviewed'")
    was = world.app_writes(current, "projects", "2", sector="Edited since")["region"]

    run(Patch, current, plan=plan, live=True)
    assert [world.project(current, id)["region"] for id in "12"] == ["Reviewed", was]

    run(Patch, current, rule=path, live=True)
    assert world.project(current, "1")["region"] == "Not reviewed"


def test_a_list_from_a_set_lands_as_reviewed_by_another_process(current):
    path = rule("projects", "return {'tags': list({f'tag {number}' for number in range(20)})}", only(1))
    plan = run(Patch, current, rule=path).run.folder.path

    done = command("patch", "--live", "--plan", plan, env=variables(current))

    assert "Updated 1 project." in done.stdout + done.stderr
    assert world.project(current, "1")["tags"] == list({f"tag {number}" for number in range(20)})


@pytest.mark.parametrize(("container", "where"), [("updates", ""), ("projects", "ARRAY_LENGTH(c.read) > 1")])
def test_the_sandbox_can_rehearse_any_of_demis_containers_and_the_common_functions(current, container, where):
    assert run(Patch, current, rule=rule(container, "return {'note': 'x'}", where)).result.counters["planned"] > 0


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def change(row): pass", "must name its container"),
        ("container = 'projects'", "must define change(row)"),
        ("container = 'projects'\ndef change(row) pass", "SyntaxError"),
        ("import not_beside_it", "No module named 'not_beside_it', at line 1"),
        ("container = 'projects'\nWHERE = 'false'\ndef change(row): pass", "Did you mean where?"),
        ("container = 'projects'\nwher = 'c.id = 1'\ndef change(row): pass", "Did you mean where?"),
        ("container = 'project'\ndef change(row): pass", "no container named project"),
        ("container = 'config'\ndef change(row): pass", "hold secrets"),
        ("container = 'projects'\nwhere = 'c.id = = 1'\ndef change(row): pass", "where c.id = = 1 couldn't be counted"),
    ],
)
def test_a_bad_rule_file_names_its_fault(current, source, cause):
    Path("rule.py").write_text(source)

    assert cause in run(Patch, current, rule="rule.py", live=True).result.message
    assert writes(current) == []


def test_a_rule_as_windows_saves_it_is_the_same_rule(current):
    world.app_writes(current, "projects", "1", sector="Mines ")
    Path("rule.py").write_text((ROOT / "examples/trim_sectors.py").read_text(), encoding="utf-8-sig", newline="\r\n")

    assert run(Patch, current, rule="rule.py").result.counters["planned"] == 1
