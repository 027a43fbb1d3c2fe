"""The failures that a user can meet, each with its exit status. A message names the cause, then the cure."""


class PNWError(Exception):
    """The work failed."""

    exit_status = 1


class InputError(PNWError, ValueError):
    """Bad input or usage. Nothing was changed."""

    exit_status = 2


class Stopped(PNWError):
    """A signal or a time limit stopped the run, which can be resumed."""

    exit_status = 75
