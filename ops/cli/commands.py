"""The demi-ops commands. A job's flags come from its parameters, and only the requested job is imported."""

from __future__ import annotations

import os
import shutil
import sys
from typing import Annotated, Any

import typer

from ops.cli.flags import KEEPS_UNKNOWN_WORDS, command_for, usage_fault
from ops.cli.launch import EXIT_CODES, job_named, launch, packaged
from ops.cli.output import ignore_output_errors
from ops.errors import OpsError, Refused
from ops.runs.catalog import JOBS
from ops.runs.origin import version
from ops.runs.paths import read_path
from ops.runs.result import Status

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
sandbox_app = typer.Typer(help="The local stand-ins for Cosmos, AI Search and Eagle.", no_args_is_help=True)
app.add_typer(sandbox_app, name="sandbox")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"demi-ops {version()}")
        raise typer.Exit


@app.callback()
def _demi_ops(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """Fill and repair DEMI. Every job is a dry run unless --live is given, and every run leaves a report."""


def job_command(job: str) -> Any:
    """Load the job, and make the command that parses its flags."""
    command = command_for(job_named(job).parameters_type, JOBS[job].summary, JOBS[job].argument)
    if JOBS[job].takes_ids:
        command.options_metavar = "[ID_OR_LINK]... [OPTIONS]"
    return command


def _are_plain_ids(words: list[str], left_over: list[str]) -> bool:
    """Say whether these words can't be the rest of a text without quotes, as the 22 of --reason s. 22 would be."""
    texts = (number for number, word in enumerate(words) if word.partition("=")[0] in ("--reason", "--note"))
    following = (words[number + (1 if "=" in words[number] else 2) :][:1] for number in texts)
    return not any(word.startswith("-") for word in left_over) and all(
        each[0].startswith("-") for each in following if each
    )


def _run_job(context: typer.Context) -> None:
    job = str(context.info_name).replace("-", "_")
    words = context.args
    command = job_command(job)
    parsed = command.make_context(context.info_name, list(words), parent=context.parent)
    flags = {name: value for name, value in parsed.params.items() if value is not None and value is not False}
    file = flags.pop("file", None)
    left_over = parsed.args
    if JOBS[job].takes_ids and left_over and _are_plain_ids(words, left_over):
        flags["ids"], left_over = [*filter(None, [flags.get("ids")]), *left_over], []
    raise typer.Exit(launch(job, flags, file, usage_fault(command, words, left_over)))


for _job, _listed in JOBS.items():
    app.command(
        _job.replace("_", "-"), help=_listed.summary, context_settings=KEEPS_UNKNOWN_WORDS, add_help_option=False
    )(_run_job)


@app.command()
def render(path: Annotated[str, typer.Argument(help="An executed notebook, a run folder, or runs/.")]) -> None:
    """Make the report of a run, such as one that plain papermill ran or one that died."""
    from ops.cli.rendering import render_path

    raise typer.Exit(render_path(read_path("PATH", path)))


@app.command()
def init(folder: Annotated[str, typer.Argument(help="Where to put them.")] = ".") -> None:
    """Copy out the notebooks, the parameters files and the example rules. Existing files are kept."""
    for kind, pattern in (("notebooks", "*.ipynb"), ("parameters", "*/*.yaml"), ("examples", "*.py")):
        for source in sorted(packaged(kind).glob(pattern)):
            copy = read_path("FOLDER", folder) / kind / source.relative_to(packaged(kind))
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
                print(f"Wrote {copy}")
            elif copy.read_bytes() != source.read_bytes():
                print(f"Kept {copy}, which differs from this version's. To replace it, delete it and run init again.")


@sandbox_app.command()
def serve(
    folder: Annotated[
        str, typer.Option("--dir", metavar="DIR", help="Where the data is kept. DIR/env is written once it is ready.")
    ],
    empty: Annotated[bool, typer.Option("--empty", help="Containers and indexes without rows.")] = False,
    documents: Annotated[int | None, typer.Option("--documents", metavar="N", help="The size of a new corpus.")] = None,
) -> None:
    """Serve a sandbox on loopback until it is stopped."""
    from ops.sandbox.serve import serve

    serve(read_path("--dir", folder), empty=empty, documents=documents)


def main() -> None:
    os.umask(0o077)  # run folders contain rows that aren't public
    ignore_output_errors()
    try:
        app(prog_name="demi-ops")
    except (OpsError, OSError) as error:
        status: Status = "refused" if isinstance(error, Refused) else "failed"
        print(f"{status.capitalize()}: {error}", file=sys.stderr)
        sys.exit(EXIT_CODES[status])
