from functools import partial

import pytest

from ops.jobs.restore import Restore
from ops.jobs.seed import Seed
from ops.reports.blocks import Command, Grid
from ops.reports.cells.wording import block_for_a_notebook, commands_as_notebooks, flags_as_parameters, notebook_step
from ops.runs.parameters import command_line


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("Begin again with --max-surplus 1940.", "Begin again with max_surplus = 1940."),
        ("Leave it out with --only projects,documents.", "Leave it out with only = 'projects,documents'."),
        ("Apply it with --plan.", "Apply it with the parameter plan."),
        ("--include-unpublished lifts that.", "include_unpublished = True lifts that."),
        ("It is what backfill --force mends.", "It is what backfill with the parameter force mends."),
    ],
)
def test_a_flag_in_a_message_becomes_its_parameter(message, reworded):
    assert flags_as_parameters(Seed.parameters_type, message) == reworded


@pytest.mark.parametrize(
    "message",
    ["Run: demi-ops backfill --live --pending --env dev", "az ad sp show --id 1", "No file a--live or /--plan"],
)
def test_whole_commands_and_other_text_stay_as_they_are(message):
    assert flags_as_parameters(Seed.parameters_type, message) == message


def test_a_command_becomes_a_whole_cell_that_gives_the_same_values_and_defaults_for_the_rest():
    command = command_line("restore", "dev", '/it\'s "a" \\ run', "--live", "--project", "007", "--max-surplus", 30)
    values = {}

    exec(notebook_step(command).cell, {}, values)

    assert values == {name: field.default for name, field in Restore.parameters_type.model_fields.items()} | {
        "run": '/it\'s "a" \\ run',
        "live": True,
        "project": "007",
        "max_surplus": 30,
        "environment": "dev",
    }


def test_a_command_within_a_message_names_its_notebook():
    message = f"First run {command_line('list_ids', 'dev', '--live', '--note', 'a --env b')}. Then go on."

    assert commands_as_notebooks(message) == (
        "First run list_ids.ipynb (live = True, note = 'a --env b', environment = 'dev', the rest at defaults). "
        "Then go on."
    )


@pytest.mark.parametrize(
    "message", ["This demi-ops reads Sam's file with --env dev.", "Run demi-ops seed with --env dev"]
)
def test_prose_that_only_looks_like_a_command_stays_as_it_is(message):
    assert commands_as_notebooks(message) == message


def test_a_section_names_notebooks_and_parameters_and_leaves_upstream_text_alone():
    reword = partial(block_for_a_notebook, Seed.parameters_type)
    rule = Command("The rule:", "container = 'projects'  # --live")

    command = reword(Command("Repair with:", command_line("backfill", "dev", "--live")))
    grid = reword(Grid("", ["Name", "Mended by"], [["Go --live", "demi-ops reconcile-review"]]))

    assert (command.note, command.notebook, command.is_live) == ("Repair with:", "backfill.ipynb", True)
    assert grid.rows == [["Go --live", "reconcile_review.ipynb"]]
    assert reword(rule) == rule
