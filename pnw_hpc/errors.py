"""The failures that a user can meet, each with its exit status. A message names the cause, then the cure."""

import errno
import traceback


class PNWError(Exception):
    """The work failed."""

    exit_status = 1
    details = ""  # a traceback, for a bug report


class InputError(PNWError, ValueError):
    """Bad input or usage. Nothing was changed."""

    exit_status = 2


class Stopped(PNWError):
    """A signal or a time limit stopped the run, which can be resumed."""

    exit_status = 75


def explain(error: BaseException) -> PNWError:
    """Any exception, as a user should meet it."""
    if isinstance(error, PNWError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        message = f"The disk is full, or a quota is reached ({error}). Free some space, and give the command again."
    elif isinstance(error, MemoryError):
        message = f"Memory ran out ({error}). Ask for more memory, or use fewer ranks on a node."
    else:
        message = f"{type(error).__name__}: {error}"
    explained = PNWError(message)
    explained.details = "".join(traceback.format_exception(error))
    return explained
