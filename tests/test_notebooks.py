"""The notebooks and their parameters files agree with the jobs."""

import subprocess
import sys

import nbformat
import pytest

from ops.cli.launch import job_named
from ops.reports.cells.parameters import DEFAULTS_CELL
from ops.runs.folder import runs_in, runs_root
from ops.runs.parameter_file import read_parameter_file
from tests.support import JOBS, ROOT


def code_cells(job):
    return [cell for cell in nbformat.read(ROOT / f"notebooks/{job}.ipynb", 4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("job", JOBS)
def test_a_notebook_offers_exactly_its_jobs_parameters_and_is_committed_without_outputs(job):
    first, *rest = code_cells(job)
    defaults = {}
    exec(first.source, {}, defaults)

    assert first.metadata.tags == ["parameters"]
    assert first.source.startswith(DEFAULTS_CELL)
    assert defaults == {name: field.default for name, field in job_named(job).parameters_type.model_fields.items()}
    assert not any(cell.outputs or cell.execution_count for cell in (first, *rest))


@pytest.mark.parametrize("job", [job for job in JOBS if "live" in job_named(job).parameters_type.model_fields])
def test_a_job_that_can_write_names_the_steps_before_which_its_notebook_warns(job):
    assert set() < set(job_named(job).writing_steps) <= set(job_named(job).steps())


@pytest.mark.parametrize("environment", ["sandbox", "dev", "test", "prod"])
@pytest.mark.parametrize("job", JOBS)
def test_every_parameters_file_is_a_dry_run_of_its_environment(job, environment):
    given = read_parameter_file(ROOT / f"parameters/{environment}/{job}.yaml")

    parameters = job_named(job).parameters_type.parse(
        given
        | {
            "restore": {"run": "a"},
            "patch": {"rule": "a"},
            "explain": {"id": "a"},
            "takedown": {"ids": "a", "reason": "a"},
        }.get(job, {})
    )

    assert (parameters.environment, parameters.is_live) == (environment, False)


def test_nbval_runs_the_seed_notebook_cell_by_cell():
    """The demo's test runs every notebook through papermill."""
    arguments = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", ROOT / "notebooks/seed.ipynb"]

    done = subprocess.run([*arguments, "-p", "no:cacheprovider"], capture_output=True, text=True, timeout=120)

    assert done.returncode == 0, done.stdout
    assert [result.status for _, result in runs_in(runs_root())] == ["passed"]
