"""The read-only clients of a run, without the run."""

import logging
from contextlib import ExitStack, contextmanager

from ops.runs.services import Services
from ops.runs.stop import Stop
from ops.runs.target import open_target
from tests.support import variables


@contextmanager
def open_services(sandbox, **env):
    with open_target("dev", variables(sandbox, **env)) as target, ExitStack() as resources:
        yield Services(target, resources, Stop(), logging.getLogger(__name__))
