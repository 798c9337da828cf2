"""The manual names everything that the code has, and its figures are the code's."""

import ast
import re

import pytest
import typer

from ops.cli import app
from ops.cli.commands import job_command
from ops.cli.launch import job_named
from ops.clients import decoding, eagle, retry
from ops.demi import source_gates as gates
from ops.engine import journal
from ops.engine.apply.context import MAX_ROUNDS
from ops.engine.plan import file as plan
from ops.jobs.seed import losses
from ops.model import ceiling, storage
from ops.model.earlier_formats import OPEN_DELETE_FORMAT
from ops.runs import parameter_file, result, services
from ops.runs.settings import Settings
from tests.support import JOBS, ROOT, run

PATHS = {
    path.relative_to(ROOT).as_posix().removeprefix("docs/").removesuffix(".md"): path
    for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))
}
PAGES = {page: path.read_text() for page, path in PATHS.items()}
MANUAL = "\n".join(PAGES.values())
OWN_PAGES = {
    "backfill": "reference/backfill",
    "rollout": "reference/rollout",
    "doctor": "reference/doctor",
    "verify": "reference/verify",
    "explain": "reference/verify",
    "patch": "reference/patch",
    "takedown": "takedown",
    "backup": "backup",
    "recover": "backup",
    "public_config": "public-config",
    "corpus_stats": "exploring",
}
COMMANDS = typer.main.get_command(app).commands | {job.replace("_", "-"): job_command(job) for job in JOBS}


def quoted_on(*pages):
    """The words inside backticks."""
    spans = re.findall(r"`+([^`]+)`+", "\n".join(PAGES[page] for page in pages))
    return {word for span in spans for word in re.findall(r"[\w-]+", span)}


def pages_of(job):
    return "reference", OWN_PAGES.get(job, "reference")


def flags_of(command):
    own = {name for parameter in command.params for name in parameter.opts if name.startswith("-")}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_documented(name):
    assert f"demi-ops {name}" in MANUAL
    assert flags_of(COMMANDS[name]) <= quoted_on(*pages_of(name.replace("-", "_")))


def test_every_command_line_in_the_manual_uses_real_flags():
    for name, rest in re.findall(r"(?:`|^|^\$ |nohup )demi-ops ([a-z-]+)([^`#\n|]*)", MANUAL, flags=re.MULTILINE):
        if name in COMMANDS:
            assert set(re.findall(r"(?<![\w-])--[a-z-]+", rest)) <= flags_of(COMMANDS[name]), name + rest


@pytest.mark.parametrize("job", JOBS)
def test_a_jobs_flags_are_its_parameters(job):
    offered = {parameter.name for parameter in COMMANDS[job.replace("_", "-")].params} - {"file"}

    assert offered == set(job_named(job).parameters_type.model_fields)


def test_every_gate_is_documented():
    nodes = (node for path in ROOT.glob("ops/**/*.py") for node in ast.walk(ast.parse(path.read_text())))
    calls = (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("gate"))
    names = {call.args[0].value for call in calls if call.args and isinstance(call.args[0], ast.Constant)}

    assert len(names) > 20
    assert names <= quoted_on("reference", *OWN_PAGES.values())


@pytest.mark.parametrize("job", JOBS)
def test_every_counter_and_gate_of_a_run_is_documented(aged, job):
    def names_in(counters):
        for name, value in counters.items():
            yield name
            yield from names_in(value) if isinstance(value, dict) and name != "statusCounts" else ()

    aged.eagle.config = aged.eagle.config | {"ENVIRONMENT": "dev"}
    undone = job == "restore" and run(job_named("list_ids"), aged, live=True).run.folder.path
    given = {"restore": {"run": undone}, "patch": {"rule": ROOT / "examples/trim_sectors.py"}, "explain": {"id": "1"}}
    given["takedown"] = {"ids": "1", "reason": "A breach."}
    ran = run(job_named(job), aged, **given.get(job, {})).result

    assert ran.status == "passed"
    assert {*names_in(ran.counters), *(gate.name for gate in ran.gates)} <= quoted_on(*pages_of(job))


def test_every_variable_is_documented():
    assert set(Settings.model_fields) <= {word.lower() for word in quoted_on("reference/settings", "reference/rollout")}


def test_the_limits_and_format_versions_are_the_codes():
    azure, web = services.AZURE_RETRY, services.WEB_RETRY
    statements = [
        f"{decoding.MAX_BYTES // 2**20} MB, nested {decoding.MAX_DEPTH} levels",
        f"parameters file | {parameter_file.MAX_BYTES // 2**10} KB",
        f"Eagle dataset | {eagle.MAX_RECORDS:,} |",
        f"| {storage.MAX_ROW_BYTES:,} bytes",
        f"partition key | {storage.MAX_PARTITION_KEY_BYTES} bytes",
        f"Azure | {azure.attempts}, of which {azure.error_attempts} ",
        f"Track | {web.attempts}, of which {web.error_attempts} ",
        f"asks for | {retry.LONGEST_HINT_S:.0f} s",
        f"keep changing | {MAX_ROUNDS} |",
        f"a dry run counts | {losses.MAX_ROWS_MEASURED:,} |",
        f"Track id of {gates.FIRST_SYNTHETIC_ID:,} or more",
        f"More than {gates.MAX_REPEATED_NAMES} project names",
        f"largest of {ceiling.CEILING_FLOOR}, {ceiling.CEILING_PERCENT}% ",
        f"`result.json` | {result.FORMAT},",
        f"`{plan.FILE}` | {plan.FORMAT},",
        f"`{journal.FILE}` | {journal.FORMAT},",
        f"`open-delete.json` | {OPEN_DELETE_FORMAT},",
    ]

    assert [statement for statement in statements if statement not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    folder = PATHS[page].parent
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", PAGES[page])):
        assert (folder / target).exists(), target
        if anchor:
            text = (folder / target).read_text() if target else PAGES[page]
            headings = re.findall(r"^#+ (.+)", text, flags=re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
