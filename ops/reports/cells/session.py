"""One run in a notebook: the checks before each step, the line shown after it, and the display of the run's end."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from IPython.display import DisplayHandle, display

from ops.errors import Refused
from ops.reports.blocks import OTHER_COMMANDS, NotebookStep
from ops.reports.cells.jupyterlab import RUN_FOLDER_KEY, link_to
from ops.reports.cells.parameters import parameters_as_text, require_no_saved_edit, require_unchanged
from ops.reports.cells.wording import block_for_a_notebook, commands_as_notebooks, notebook_step, steps_named_in
from ops.reports.html import blocks_of, heading, render
from ops.reports.verdict import nothing_written
from ops.runs.closing import closing_lines
from ops.runs.job import Job, OutOfOrder
from ops.runs.origin import open_notebook

KEPT_FOR_THE_NEXT_RUN = ("note", "max_ru_per_second")  # when the next run is of the same job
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
        self._warning: DisplayHandle | None = None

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
            self.warn_of_writing()

    def say(self, text: str) -> None:
        """Show one line, with the run's environment and mode, since the first cell has scrolled away by now."""
        self.display(render("cell_step.html", result=self.job.result, text=text), text)

    def warn_of_writing(self) -> None:
        """End this cell's output with a warning if the next step will write, and remove the last such warning.

        A kernel can't see an edit of `live` that was neither run nor saved, so only the operator can catch that.
        """
        job = self.job
        if self._warning:
            self._warning.update({"text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]
            self._warning = None
        step = job.steps_left[0] if job.steps_left and not job.run.has_ended else None
        if step in job.writing_steps and job.run.may_write and open_notebook(os.environ):
            page = render("cell_will_write.html", result=job.result, step=step)
            self._warning = self.display(page, f"The next cell, {step}(), will write.", display_id=True)

    def show_the_end(self) -> None:
        """Show the verdict, each next step as a notebook's parameters cell, and a link to the report."""
        result, folder = self.job.result, self.job.run.folder
        next_step = self._next_step()
        shown = result.model_copy(
            update={
                "message": commands_as_notebooks(result.message),
                "next_note": commands_as_notebooks(result.next_note),
                "next_command": None if next_step else result.next_command,
            }
        )
        page = render(
            "cell_end.html",
            next_step=next_step,
            other_steps=self._other_steps(),
            report=folder.report_file,
            link=link_to(folder.report_file),
            is_in_jupyterlab=bool(open_notebook(os.environ)),
            **heading(shown, folder),
        )
        lines = closing_lines(shown, folder.path)
        if next_step:
            lines.append(f"Next: {commands_as_notebooks(str(result.next_command))}")
        self.warn_of_writing()
        self.display(page, "\n".join([*lines, f"Report: {folder.report_file}"]))

    def display(self, html: str, text: str, *, display_id: bool | None = None) -> DisplayHandle | None:
        data, metadata = {"text/html": html, "text/plain": text}, {RUN_FOLDER_KEY: str(self.job.run.folder.path)}
        self._latest_cell_shown = self._cell_number()
        return display(data, raw=True, metadata=metadata, display_id=display_id)  # type: ignore[no-untyped-call,no-any-return]

    @property
    def cell_is_blank(self) -> bool:
        return self._latest_cell_shown != self._cell_number()

    def _cell_number(self) -> int:
        return len(self._namespace.get("In", []))

    def _parameters(self) -> dict[str, str]:
        return parameters_as_text(self.job.parameters_type, self._namespace)

    def _require_the_same_parameters(self) -> None:
        require_unchanged(self._began_with, self._parameters())
        require_no_saved_edit(self.job.run.folder.path, self.job.result.started_at.timestamp(), self._namespace)

    def _step_summary(self, step: str, seconds: float) -> str:
        counts: Counter[str] = Counter()
        for progress in self.job.run.counted:
            counts[progress.label] += progress.done
        sentences = [f"{step}() took {seconds:,.1f} s."]
        sentences += [f"{label}: {count:,}." for label, count in counts.items() if count]
        sentences += [f"The gate {gate.name} has failed." for gate in self.job.result.failed_gates]
        if not self.job.steps_left:
            if not self.job.result.began_writing:
                sentences.append(nothing_written(self.job.result))
            sentences.append("The cell with conclude() ends the run and writes its report.")
        return " ".join(sentences)

    def _next_step(self) -> NotebookStep | None:
        command = self.job.result.next_command or ""
        step = notebook_step(command)
        if step is None or step.notebook != f"{self.job.name}.ipynb":
            return step
        return notebook_step(command, kept={name: self._began_with[name] for name in KEPT_FOR_THE_NEXT_RUN})

    def _other_steps(self) -> list[NotebookStep]:
        """Return a step for each command in the closing messages, and in the report's section of other commands."""
        result = self.job.result
        blocks = blocks_of(OTHER_COMMANDS, result, self.job.run.folder)
        reworded = (block_for_a_notebook(self.job.parameters_type, block) for block in blocks)
        named = steps_named_in(f"{result.message} {result.next_note}")
        return [*named, *(block for block in reworded if isinstance(block, NotebookStep))]
