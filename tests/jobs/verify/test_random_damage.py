"""Verify against random damage. DAMAGE_SEEDS=0-299 runs those seeds instead of the suite's few."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from ops.jobs.seed import Seed
from ops.jobs.verify import Verify
from tests.app import acl
from tests.app.sources import PUBLISHED
from tests.faults.checker import exposure, outcome
from tests.faults.checker.scope import lineage
from tests.faults.checker.state import CHILDREN, MIRRORS, State, subject
from tests.faults.explorer import registry
from tests.faults.explorer.exploring import run_earlier, settle
from tests.faults.explorer.running import Running, execute
from tests.faults.explorer.stage import Stage
from tests.jobs.verify.damage import HANDS, KINDS, Scene
from tests.jobs.verify.helpers import commands_to_follow, parse
from tests.support import table

FIRST, _, LAST = os.environ.get("DAMAGE_SEEDS", f"0-{HANDS - 1}").partition("-")
MAX_ROUNDS = 4


@pytest.fixture(scope="module")
def healthy():
    """The explorer's registry with nine more projects, and with some of everything that staff may hide."""
    with Stage() as stage:
        settle(stage)
        projects = registry.bulk_ids(9, "aa")
        ids = registry.bulk_ids(3 * len(projects))
        for number, id in enumerate(projects, 10):
            stage.eagle.save("Project", {"_id": id, "name": f"Project {number}", "read": PUBLISHED})
            if number % 3:
                stage.track.add(registry.track_record(number, f"Project {number}", id))
        for id, project in zip(ids, projects * 3, strict=True):
            stage.eagle.save("Document", registry.document_record(id, project))
        run_earlier(stage, Seed, live=True)
        app = stage.app
        for id in ids:
            app.extract(app.document(id))
        for id in ("10", "11", "13"):
            registry.add_children(stage, id, f"-of-{id}")
        registry.add_children(stage, "10", "-more")
        for parent in (*projects[:4], registry.NOTIFICATION):
            registry.publish_news(stage, parent)
        app.take_down_project(app.project(projects[0]))
        app.take_down_document(app.document(ids[1]))
        app.take_down_document(app.document(ids[2]), acl.STAFF)
        app.seal_document(app.document(ids[3]))
        registry.let_the_indexers_catch_up(stage)
        yield stage, stage.save()


def damaged(healthy, seed):
    stage, saved = healthy
    stage.rewind(saved)
    scene = Scene(stage, seed)
    scene.plant()
    print(*(f"{name} {id}" for name, id in scene.story), sep="\n")
    return scene


class Operator:
    """Does what verify says, under the checker's eye."""

    def __init__(self, stage, home):
        self._stage = stage
        self._home = home
        self._origin = State.of(stage.sandbox)

    def look(self, job_type=Verify, parameters=None):
        job = execute(self._stage, job_type, {"comments": True} if parameters is None else parameters, self._folder())
        assert job.result.status == "passed", job.result.message
        print(job.name, job.result.headline)
        for row in table(job, "findings"):
            print("  ", row["Id"], row["Code"], row["Detail"], row["Mend"], sep="  ")
        return job

    def follow(self, command):
        job_type, parameters = parse(command)
        if not parameters.get("live"):
            if next_command := self.look(job_type, parameters).result.next_command:
                self.follow(next_command)
            return
        running = Running(self._stage, job_type, parameters, self._folder(), self._origin).run()
        print(job_type.name, running.result["headline"])
        assert running.passed, running.result["message"]
        assert running.watch.violations == []

    def _folder(self):
        self._stage.wait(70)
        return Path(tempfile.mkdtemp(dir=self._home))


@pytest.fixture
def operator_of(healthy):
    home = Path(tempfile.mkdtemp(dir=healthy[0].folder))
    yield lambda scene: Operator(scene.stage, home)
    shutil.rmtree(home)


def ids_in(job, **values):
    return {row["Id"] for row in table(job, "findings") if values.items() <= row.items()}


def do_a_persons_tasks(scene, job):
    """Have the app cascade, and run its script, if verify says so."""
    advice = " ".join(row["Mend"] for row in table(job, "findings"))
    for project in scene.app.find("projects") if "cascade" in advice else ():
        scene.app.cascade(project)
    if "seed-public-reads.js" in advice:
        scene.app.mirrors.run_seed_public_reads()


def is_a_child_of_the_damaged(scene, state, id):
    """Whether the id is of an update, a comment or the like, whose family has damage that it may have inherited."""
    families = (lineage(each, state) for each in scene.damaged)
    is_other_row = any(id in state.tables[name] for name in CHILDREN + MIRRORS)
    return is_other_row and any(not lineage(id, state).isdisjoint(family) for family in families)


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_verify_names_exactly_what_is_damaged_and_its_commands_mend_it(healthy, operator_of, seed):
    scene = damaged(healthy, seed)
    operator = operator_of(scene)

    job = operator.look()

    state, exposed = State.of(scene.stage.sandbox), ids_in(job, Severity="exposed")
    certain = {id for id, kinds in scene.damaged.items() if not all(each.may_be_excused for each in kinds)}
    assert certain <= ids_in(job)
    assert {id for id in ids_in(job) - scene.damaged.keys() if not is_a_child_of_the_damaged(scene, state, id)} == set()
    assert list(exposure.disagreements(state, scene.app.decisions, exposed)) == []

    for_a_person = {id for id, kinds in scene.damaged.items() if any(each.needs_a_person for each in kinds)}
    scene.mend_the_search_service()
    followed = set()
    commands = commands_to_follow(job, followed)
    for _ in range(MAX_ROUNDS):
        for command in commands:
            operator.follow(command)
        for row in scene.app.find("documents", parentFieldsPending=True):
            if row["id"] not in scene.damaged:
                scene.app.restamp(row)
        do_a_persons_tasks(scene, job)
        scene.search.run_indexers()
        job = operator.look()
        if not (commands := commands_to_follow(job, followed)) and ids_in(job) <= for_a_person:
            break

    assert commands == []
    assert [(row["Id"], row["Code"]) for row in table(job, "findings") if row["Id"] not in for_a_person] == []
    assert job.outcome.counters.on_their_way == 0
    state = State.of(scene.stage.sandbox)
    ends = [
        *outcome.loose_ends(state, scene.app.decisions),
        *outcome.text_out_of_line(state),
        *outcome.flags_left_up(state),
        *outcome.missing_from_search(state),
    ]
    assert [end for end in ends if subject(end.detail) not in ids_in(job)] == []


def test_the_suites_seeds_plant_every_kind_and_several_on_one_id(healthy):
    scenes = [damaged(healthy, seed) for seed in range(HANDS)]

    assert {name for scene in scenes for name, _ in scene.story} == {each.name for each in KINDS}
    assert all(any(len(kinds) > 1 for kinds in scene.damaged.values()) for scene in scenes)
