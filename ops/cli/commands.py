"""The commands and their flags. Values pass through as text, and are validated with every other parameter."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ops.cli.launch import launch, packaged
from ops.errors import OpsError, Refused
from ops.runs.parameters import did_you_mean

app = typer.Typer(
    help="Fill and repair DEMI. Every job is a dry run unless --live is given, and every run leaves a report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
sandbox_app = typer.Typer(help="The local stand-ins for Cosmos, AI Search and Eagle.", no_args_is_help=True)
app.add_typer(sandbox_app, name="sandbox")


class _KeepsItsWords(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["words"] = list(args)
        return super().parse_args(ctx, args)


# An unknown flag is refused by the run, so that it gets the nearest right name and a report.
job = app.command(cls=_KeepsItsWords, context_settings={"allow_extra_args": True, "ignore_unknown_options": True})


def _flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def _value(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


Env = Annotated[str | None, _value("--env", "NAME", "sandbox, dev, test or prod. Defaults to $ENVIRONMENT.")]
File = Annotated[Path | None, _value("-f", "FILE", "A YAML file of parameters. Flags win over it.")]
RunDir = Annotated[str | None, _value("--run-dir", "DIR", "The run folder. Defaults to a new one under runs/.")]
Live = Annotated[bool, _flag("--live", "Write. Without it, the run only says what it would do.")]
MaxSurplus = Annotated[str | None, _value("--max-surplus", "N", "Raise the ceiling on deletes to N rows a container.")]
KeepIds = Annotated[str | None, _value("--keep-ids", "FILE", "Never delete these documents or projects: an id a line.")]
Unpublished = Annotated[bool, _flag("--include-unpublished", "Also delete surplus rows that aren't public.")]


def _launch(job: str, context: typer.Context) -> None:
    flags = {name: value for name, value in context.params.items() if value is not None and value is not False}
    file = flags.pop("file", None)
    raise typer.Exit(launch(job, flags, file and Path(file), _usage_fault(context)))


def _usage_fault(context: typer.Context) -> str:
    known = [name for parameter in context.command.params for name in parameter.opts if name.startswith("-")]
    used = [word.split("=")[0] for word in context.meta["words"] if re.match("--?[A-Za-z]", word)]
    if unknown := [flag for flag in used if flag not in known]:
        return " ".join(f"There is no flag {flag}. {did_you_mean(flag, known)}" for flag in unknown)
    if repeated := [flag for flag in known if used.count(flag) > 1]:
        return f"{repeated[0]} is given more than once. Several names go in one value, as in a,b."
    if context.args:
        return f"Unexpected argument {context.args[0]!r:.40}. A switch such as --live takes no value."
    return ""


@job
def seed(
    context: typer.Context,
    live: Live = False,
    only: Annotated[str | None, _value("--only", "A,B", "Stages to write: projects, documents, boundaries.")] = None,
    limit_documents: Annotated[str | None, _value("--limit-documents", "N", "Fetch only the first N.")] = None,
    pages_in_flight: Annotated[str | None, _value("--pages-in-flight", "N", "1 to 8. Defaults to 4.")] = None,
    plan: Annotated[str | None, _value("--plan", "RUN", "Make only the changes that this dry run showed.")] = None,
    reconcile: Annotated[bool, _flag("--reconcile", "Also delete the rows that Eagle no longer serves.")] = False,
    max_surplus: MaxSurplus = None,
    keep_ids: KeepIds = None,
    include_unpublished: Unpublished = False,
    environment: Env = None,
    file: File = None,
    run_dir: RunDir = None,
) -> None:
    """Fill projects, documents and boundaries from Track and Eagle."""
    _launch("seed", context)


@job
def reconcile_review(
    context: typer.Context,
    max_surplus: MaxSurplus = None,
    keep_ids: KeepIds = None,
    include_unpublished: Unpublished = False,
    environment: Env = None,
    file: File = None,
    run_dir: RunDir = None,
) -> None:
    """Show what a reconciling seed would delete. It can't write."""
    _launch("reconcile_review", context)


@job
def restore(
    context: typer.Context,
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="The run folder of the live seed to undo.")] = None,
    live: Live = False,
    republish: Annotated[bool, _flag("--republish", "Make rows public again that Eagle doesn't serve now.")] = False,
    max_surplus: MaxSurplus = None,
    environment: Env = None,
    file: File = None,
    run_dir: RunDir = None,
) -> None:
    """Undo a live seed from its journal."""
    _launch("restore", context)


@job
def backfill(
    context: typer.Context,
    live: Live = False,
    dry_run: Annotated[bool, _flag("--dry-run", "Only count. This is the default.")] = False,
    project: Annotated[str | None, _value("--project", "ID", "Walk one project.")] = None,
    pending: Annotated[bool, _flag("--pending", "Walk only the documents flagged parentFieldsPending.")] = False,
    force: Annotated[bool, _flag("--force", "Patch every chunk, even one that is right.")] = False,
    concurrency: Annotated[str | None, _value("--concurrency", "N", "1 to 8. Defaults to 2.")] = None,
    max_attempts: Annotated[str | None, _value("--max-attempts", "N", "1 to 20 a request. Defaults to 12.")] = None,
    state: Annotated[str | None, _value("--state", "PATH", "The checkpoint file of a corpus walk.")] = None,
    max_ru_per_second: Annotated[
        str | None, _value("--max-ru-per-second", "N", "Defaults to 4000. 0 lifts the limit.")
    ] = None,
    max_surplus: MaxSurplus = None,
    skip_order_checks: Annotated[bool, _flag("--skip-order-checks", "Write even if earlier steps are owed.")] = False,
    environment: Env = None,
    file: File = None,
    run_dir: RunDir = None,
) -> None:
    """Copy each document's parent fields onto its chunks, and purge orphaned index rows."""
    _launch("backfill", context)


@job
def list_ids(
    context: typer.Context, live: Live = False, environment: Env = None, file: File = None, run_dir: RunDir = None
) -> None:
    """Give stored documents the List ids that Eagle holds for them."""
    _launch("list_ids", context)


@job
def public_config(
    context: typer.Context,
    live: Live = False,
    force: Annotated[bool, _flag("--force", "Overwrite the stored item.")] = False,
    environment: Env = None,
    file: File = None,
    run_dir: RunDir = None,
) -> None:
    """Store the public keys of Eagle's live config."""
    _launch("public_config", context)


@job
def rollout(
    context: typer.Context,
    action: Annotated[str | None, typer.Argument(metavar="apply|watch|status", show_default=False)] = None,
    live: Live = False,
    definitions: Annotated[
        str | None, _value("--definitions", "DIR", "A folder with indexes/, datasources/ and indexers/.")
    ] = None,
    only: Annotated[str | None, _value("--only", "A,B", "Apply only these indexes or indexers.")] = None,
    datasources: Annotated[str | None, _value("--datasources", "A,B", "PUT these and reset their indexers.")] = None,
    no_wait: Annotated[bool, _flag("--no-wait", "Don't wait for the indexer's run to end.")] = False,
    environment: Env = None,
    file: File = None,
    run_dir: RunDir = None,
) -> None:
    """Apply search definitions, watch the indexer, or say where the rollout stands."""
    _launch("rollout", context)


@job
def corpus_stats(
    context: typer.Context,
    skip_chunks: Annotated[bool, _flag("--skip-chunks", "Don't count chunks, which costs RU.")] = False,
    since: Annotated[str | None, _value("--since", "RUN", "Show what changed since this earlier snapshot.")] = None,
    snapshot: Annotated[str | None, _value("--snapshot", "RUN", "Open this snapshot instead of taking one.")] = None,
    environment: Env = None,
    file: File = None,
    run_dir: RunDir = None,
) -> None:
    """Take a Parquet snapshot of the corpus and describe it. It can't write."""
    _launch("corpus_stats", context)


@app.command()
def render(path: Annotated[Path, typer.Argument(help="An executed notebook, a run folder, or runs/.")]) -> None:
    """Make the report of a run, such as one that plain papermill ran or one that died."""
    from ops.cli.rendering import render_path

    raise typer.Exit(render_path(path))


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path()) -> None:
    """Copy out the notebooks and parameters files, for papermill and JupyterLab. Existing files are kept."""
    for kind, pattern in (("notebooks", "*.ipynb"), ("parameters", "*/*.yaml")):
        for source in sorted(packaged(kind).glob(pattern)):
            copy = folder / kind / source.relative_to(packaged(kind))
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
                print(f"Wrote {copy}")
            elif copy.read_bytes() != source.read_bytes():
                print(f"Kept {copy}, which differs from this version's. Delete it and run init again to get that.")


@sandbox_app.command()
def serve(
    folder: Annotated[Path, _value("--dir", "DIR", "Where the data is kept. DIR/env is written once it is ready.")],
    empty: Annotated[bool, _flag("--empty", "Containers and indexes without rows.")] = False,
    documents: Annotated[int | None, _value("--documents", "N", "The size of a new corpus.")] = None,
) -> None:
    """Serve a sandbox on loopback until it is stopped."""
    from ops.sandbox.serve import serve

    serve(folder, empty=empty, documents=documents)


def main() -> None:
    os.umask(0o077)  # run folders hold rows that aren't public
    try:
        app(prog_name="demi-ops")
    except (OpsError, OSError) as error:
        print(f"{'Refused' if isinstance(error, Refused) else 'Failed'}: {error}", file=sys.stderr)
        sys.exit(1)
