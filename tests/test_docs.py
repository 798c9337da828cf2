"""The manual's commands, figures and links are true. script/lint checks its generated tables."""

import re

import pytest
import typer

from ops.cli import app
from ops.cli.commands import job_command
from ops.cli.launch import job_named
from ops.clients import decoding, eagle, retry
from ops.demi import same_eagle
from ops.demi import source_gates as gates
from ops.engine import journal
from ops.engine.apply.context import MAX_ROUNDS
from ops.engine.plan import file as plan
from ops.jobs.seed import losses
from ops.jobs.takedown.parameters import MAX_REASON
from ops.model import ceiling, storage
from ops.model.earlier_formats import OPEN_DELETE_FORMAT
from ops.runs import parameter_file, result, services
from ops.runs.settings import Settings
from tests.support import JOBS, ROOT

PATHS = {
    path.relative_to(ROOT).as_posix().removeprefix("docs/").removesuffix(".md"): path
    for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))
}
PAGES = {page: path.read_text() for page, path in PATHS.items()}
MANUAL = "\n".join(PAGES.values())
COMMANDS = typer.main.get_command(app).commands | {job.replace("_", "-"): job_command(job) for job in JOBS}


def quoted_on(*pages):
    """The words inside backticks."""
    spans = re.findall(r"`+([^`]+)`+", "\n".join(PAGES[page] for page in pages))
    return {word for span in spans for word in re.findall(r"[\w-]+", span)}


def flags_of(command):
    own = {name for parameter in command.params for name in parameter.opts if name.startswith("-")}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_documented(name):
    assert f"demi-ops {name}" in MANUAL


@pytest.mark.parametrize("name", COMMANDS)
def test_a_job_has_its_generated_tables_and_any_other_command_its_flags(name):
    if (job := name.replace("-", "_")) in JOBS:
        assert re.search(rf'\[\[\[cog tables\.job\([^)]*"{job}"', MANUAL)
    else:
        assert flags_of(COMMANDS[name]) <= quoted_on("reference")


def test_every_command_line_in_the_manual_uses_real_flags():
    for name, rest in re.findall(r"(?:`|^|^\$ |nohup )demi-ops ([a-z-]+)([^`#\n|]*)", MANUAL, flags=re.MULTILINE):
        if name in COMMANDS:
            assert set(re.findall(r"(?<![\w-])--[a-z-]+", rest)) <= flags_of(COMMANDS[name]), name + rest


@pytest.mark.parametrize("job", JOBS)
def test_a_jobs_flags_are_its_parameters(job):
    offered = {parameter.name for parameter in COMMANDS[job.replace("_", "-")].params} - {"file"}

    assert offered == set(job_named(job).parameters_type.model_fields)


def test_every_variable_is_documented():
    assert set(Settings.model_fields) <= {word.lower() for word in quoted_on("reference/settings")}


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
        f"`duplicate_names` allows {gates.MAX_REPEATED_NAMES},",
        f"largest of half, {same_eagle.ALWAYS_ALLOWED} and",
        f"a sample of {same_eagle.SAMPLE_SIZE}.",
        f"reason | {MAX_REASON:,} characters",
        f"largest of {ceiling.CEILING_FLOOR}, {ceiling.CEILING_PERCENT}% ",
        f"`result.json` | {result.FORMAT},",
        f"`{plan.FILE}` | {plan.FORMAT},",
        f"`{journal.FILE}` | {journal.FORMAT},",
        f"`open-delete.json` (format {OPEN_DELETE_FORMAT})",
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
