"""Each page's console blocks, run in order from a fresh folder, print what the page shows.

The command is the real one, but its steps run in this process. The demo's test takes each job through a kernel.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from ops.sandbox import Corpus
from tests.support import ROOT, command_without_a_kernel

PAGES = {
    path.stem: "".join(blocks)
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if (blocks := re.findall(r"^```console\n(.*?)^```", path.read_text(), flags=re.MULTILINE | re.DOTALL))
}
STEP = re.compile(
    r"^\$ (?P<command>[^\n]*<<'EOF'\n.*?\nEOF|[^\n]*)\n(?P<shown>.*?)(?=^\$ |\Z)", re.MULTILINE | re.DOTALL
)
TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:]{8}Z ", re.MULTILINE)


def pattern_of(shown):
    """`…` is anything within a line, and alone on a line it is any lines."""
    lines = (
        r"(?:.*\n)*?" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r"\n"
        for line in shown.splitlines()
    )
    return "".join(lines)


def output_of(command):
    if not command.startswith("demi-ops "):
        return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout
    done = command_without_a_kernel(*shlex.split(command)[1:])
    assert done.exit_code == 0, done.output
    return TIMESTAMP.sub("", done.output)


@pytest.fixture
def fresh_folder(template, monkeypatch):
    """The current folder has the sandbox that the command would make there."""
    monkeypatch.setenv("DEMI_SANDBOX_DIR", str(shutil.copytree(template("aged", Corpus()), Path.cwd() / ".sandbox")))


def test_the_pages_for_operators_begin_with_a_worked_example():
    pages = {"README", "takedown", "verify", "backup", "seeding", "rules", "backfill", "rollout", "public-config"}

    assert pages <= PAGES.keys()


def test_the_readmes_first_command_runs_a_seed_to_its_report(fresh_folder):
    [seed] = re.findall(r"^script/setup .* && (demi-ops seed [^#]*)", (ROOT / "README.md").read_text(), re.MULTILINE)

    [report] = re.findall(r"^Report: (.*)", output_of(seed), re.MULTILINE)

    assert Path(report).is_file()


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_commands_print_what_it_shows(page, fresh_folder):
    for step in STEP.finditer(PAGES[page]):
        output = output_of(step["command"])
        assert re.fullmatch(pattern_of(step["shown"]), output), f"{step['command']}\n{output[-3000:]}"
