"""The errors that end a run early. Each message is for the operator: code decides by an error's type and fields."""


class OpsError(Exception):
    """An expected error, shown without a traceback."""

    missing_role: str | None = None  # the Azure role that this identity needs, when its lack caused the error
    is_in_doubt = False  # an attempt at the request got no answer, so the service may have applied it all the same

    def _render_traceback_(self) -> list[str]:
        """Return what IPython shows in place of a traceback."""
        return [str(self)]


class Refused(OpsError):
    """The run may not go ahead with these parameters, variables or files."""

    def __init__(self, message: str, next_command: str | None = None) -> None:
        super().__init__(message)
        self.next_command = next_command


class Failed(OpsError):
    """An input is unusable, or a service didn't give the answer that the job needs."""


class Interrupted(OpsError):
    """The operator asked the run to stop, and it reached a safe point."""
