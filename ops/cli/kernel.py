"""The Jupyter kernel in which the command runs a notebook."""

from __future__ import annotations

import sys
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from ops.runs.origin import UNDER_THE_COMMAND


class OwnKernel(AsyncKernelManager):
    """Runs this interpreter and its installed packages, ignoring the current folder and the user's IPython setup."""

    def __init__(self, **options: Any) -> None:
        self._scratch = TemporaryDirectory(prefix="demi-ops-", dir="/tmp")  # a socket's path must be short
        super().__init__(**options | {"transport": "ipc", "ip": f"{self._scratch.name}/kernel"})

    @property
    def kernel_spec(self) -> KernelSpec:
        # Python and IPython would each put the current folder ahead of the installed packages.
        command = [sys.executable, "-P", "-m", "ipykernel", "--InteractiveShellApp.ignore_cwd=True"]
        # Quiet, or the interrupt that precedes every shutdown is logged as an error.
        arguments = ["-f", "{connection_file}", "--log-level=CRITICAL"]
        # With a fixed seed, a rule that makes a list from a set gives the same order in every run.
        variables = {"IPYTHONDIR": self._scratch.name, "PYTHONHASHSEED": "0", UNDER_THE_COMMAND: "1"}
        return KernelSpec(argv=[*command, *arguments], env=variables, language="python")
