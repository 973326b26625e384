"""Errors that end a command. The message is one line: the place, the cause and the fix."""


class FailfirstError(Exception):
    """Base of every error that failfirst raises on purpose."""

    exit_code = 3


class InputError(FailfirstError):
    """A wrong command line, file or setting."""

    exit_code = 2


class RunStopped(FailfirstError):
    """No further trial can succeed: a bad key, no quota, a store that cannot be written."""
