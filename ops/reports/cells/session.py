"""One run in a notebook: the checks before each step, the line shown after it, and the display of the run's end."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from IPython.display import display

from ops.errors import Refused
from ops.reports.cells.parameters import parameters_as_text, require_no_saved_edit, require_unchanged
from ops.reports.cells.wording import NotebookRun, commands_as_notebooks
from ops.reports.html import heading, render
from ops.runs.closing import closing_lines
from ops.runs.job import Job, OutOfOrder
from ops.runs.origin import open_notebook

RUN_FOLDER_KEY = "demi_ops_run_folder"
BEGIN_AGAIN = "To begin a new run, run the cells again from the first."


class CellFailed(Exception):
    """Stops the cells that are queued, and papermill, with a message in place of a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class StepOutOfOrder(CellFailed, OutOfOrder):
    pass


class Session:
    def __init__(self, job: Job[Any], namespace: Mapping[str, Any]) -> None:
        self.job = job
        self._namespace = namespace
        self._began_with = self._parameters()
        self._latest_cell_shown: int | None = None

    def take_step(self, name: str, take: Callable[[], None]) -> None:
        job = self.job
        if name not in job.steps_left:
            self.say(f"{name}() has already run, and isn't repeated. {BEGIN_AGAIN}")
            return
        if job.run.has_ended:
            self.say(f"{name}() is skipped, because the run has ended as {job.result.status}. {BEGIN_AGAIN}")
            return
        began = time.monotonic()
        try:
            self._require_the_same_parameters()
        except Refused as refusal:
            job.run.suggest(BEGIN_AGAIN)
            job.end_early(refusal)
        else:
            if name != job.steps_left[0]:
                raise StepOutOfOrder(f"Run the cell with {job.steps_left[0]}() first. The run is unharmed.")
            take()
        if job.run.has_ended:
            self.show_the_end()
        else:
            self.say(self._step_summary(name, time.monotonic() - began))

    def say(self, text: str) -> None:
        """Show one line, with the run's environment and mode, since the first cell has scrolled away by now."""
        self.display(render("cell_step.html", result=self.job.result, text=text), text)

    def show_the_end(self) -> None:
        """Show the verdict, the next step as notebook parameters, and a link to the report."""
        result, folder = self.job.result, self.job.run.folder
        shown = result.model_copy(
            update={
                "message": commands_as_notebooks(result.message),
                "next_note": commands_as_notebooks(result.next_note),
                "next_command": None,
            }
        )
        next_run = self._next_run()
        link = quote(os.path.relpath(folder.report_file)) if open_notebook(os.environ) else None
        page = render(
            "cell_end.html", next_run=next_run, report=folder.report_file, link=link, **heading(shown, folder)
        )
        lines = closing_lines(shown, folder.path)
        if next_run:
            lines.append(f"Next: {next_run.job}.ipynb, with {', '.join(next_run.lines) or 'the same parameters'}")
        self.display(page, "\n".join([*lines, f"Report: {folder.report_file}"]))

    def display(self, html: str, text: str) -> None:
        metadata = {RUN_FOLDER_KEY: str(self.job.run.folder.path)}
        display({"text/html": html, "text/plain": text}, raw=True, metadata=metadata)  # type: ignore[no-untyped-call]
        self._latest_cell_shown = self._cell_number()

    @property
    def cell_is_blank(self) -> bool:
        return self._latest_cell_shown != self._cell_number()

    def _cell_number(self) -> int:
        return len(self._namespace.get("In", []))

    def _parameters(self) -> dict[str, str]:
        return parameters_as_text(self.job.parameters_type, self._namespace)

    def _require_the_same_parameters(self) -> None:
        require_unchanged(self._began_with, self._parameters())
        if notebook := open_notebook(os.environ):
            require_no_saved_edit(Path(notebook), self.job.result.started_at.timestamp(), self._namespace)

    def _step_summary(self, step: str, seconds: float) -> str:
        counts: Counter[str] = Counter()
        for progress in self.job.run.counted:
            counts[progress.label] += progress.done
        sentences = [f"{step}() took {seconds:,.1f} s."]
        sentences += [f"{label}: {count:,}." for label, count in counts.items() if count]
        sentences += [f"The gate {gate.name} has failed." for gate in self.job.result.failed_gates]
        if not self.job.steps_left:
            if not self.job.result.began_writing:
                sentences.append("Nothing was written.")
            sentences.append("The cell with conclude() ends the run and writes its report.")
        return " ".join(sentences)

    def _next_run(self) -> NotebookRun | None:
        if not self.job.result.next_command:
            return None
        run = NotebookRun.of(self.job.result.next_command)
        return run.after(self.job.parameters_type, self._began_with) if run.job == self.job.name else run
