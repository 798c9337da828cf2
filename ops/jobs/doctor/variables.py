"""Checks for malformed and misspelt environment variables, and showing the variables without their secrets."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from pydantic import SecretStr

from ops.errors import Refused
from ops.jobs.doctor.checks import Check, stated
from ops.runs.run import Run
from ops.runs.settings import Settings
from ops.runs.tables import encodable

HIDDEN = "(hidden)"
SHORTEST_SECRET = 8  # hiding anything shorter would blank ordinary words
_NAMES_A_SECRET = re.compile(r"(_KEY|SECRET|PASSWORD|TOKEN|^AzureWebJobsStorage)$", re.IGNORECASE)
_SECRET_IN_A_CONNECTION = re.compile(r"\b(AccountKey|SharedAccessSignature|sig)=[^;&\s]+", re.IGNORECASE)
_OURS = [name.upper() for name in Settings.model_fields]
_READ_ELSEWHERE = ("ENVIRONMENT", "AZURE_CLIENT_ID")


def family_of(name: str) -> str:
    """Return the first word of a variable's name. COSMOS_KEY and COSMOS_ENDPOINT are of one family."""
    return name.upper().split("_")[0]


def usable(family: str) -> str:
    """Return the name of the check that fails when one of the family's variables is malformed."""
    return f"{family} variables"


def malformed_families(variables: Mapping[str, str]) -> dict[str, str]:
    """Return each family that has a malformed variable, with the message with which other jobs would refuse it."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for name, value in variables.items():
        if name.upper() in _OURS:
            families[family_of(name)][name] = value
    reasons = {}
    for family, own in families.items():
        try:
            Settings.read(own)
        except Refused as error:
            reasons[family] = str(error)
    return reasons


def variable_checks(run: Run, given: Mapping[str, str], malformed: Mapping[str, str]) -> Iterator[Check]:
    if run.target.environment == "sandbox":
        found = "This is the built-in sandbox. It ignores the service variables, and says nothing about Azure."
        yield stated("Target", "note", found, "Set ENVIRONMENT, COSMOS_ENDPOINT and SEARCH_ENDPOINT on the devbox.")
        return
    yield stated("Target", "ok", f"The environment is {run.target.environment}, and no endpoint is named for another.")
    for family, reason in malformed.items():
        yield stated(usable(family), "failed", reason, "Correct it. Until then, every other job is refused.")
    if lookalikes := list(_lookalikes(given)):
        yield stated("Variable names", "note", f"Ignored: {'; '.join(lookalikes)}.", "Rename any that is misspelt.")


def _lookalikes(variables: Mapping[str, str]) -> Iterator[str]:
    is_set = {name.upper() for name, value in variables.items() if value.strip()}
    known = {*_OURS, *_READ_ELSEWHERE}
    for name in sorted(is_set - known):
        for meant in difflib.get_close_matches(name, known - is_set, n=1, cutoff=0.88):
            yield f"{name}, which resembles {meant}"


def shown_variables(run: Run, malformed: Mapping[str, str]) -> dict[str, str]:
    """Return the value that the run uses for each variable, for display."""
    settings = run.target.settings
    shown = {name: run.variables.get(name, "").strip() or "(not set)" for name in _READ_ELSEWHERE}
    for name, value in settings:
        text = ", ".join(value) if isinstance(value, tuple) else str(value)
        if family_of(name) in malformed:
            text = f"(not used: see “{usable(family_of(name))}”)"
        elif value is None:
            text = "(not set)"
        elif isinstance(value, SecretStr):
            text = HIDDEN
        elif name not in settings.model_fields_set:
            text += " (the default)"
        shown[name.upper()] = text
    return shown


def without_secrets(text: str, variables: Mapping[str, str]) -> str:
    """Hide secrets in a message. A service or library may quote one, whole or up to a line break."""
    secrets = (value for name, value in variables.items() if _NAMES_A_SECRET.search(name))
    for part in {part for secret in secrets for part in secret.split() if len(part) >= SHORTEST_SECRET}:
        text = text.replace(part, HIDDEN)
    return encodable(_SECRET_IN_A_CONNECTION.sub(rf"\1={HIDDEN}", text))
