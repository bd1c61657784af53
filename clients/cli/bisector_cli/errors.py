"""The error that a command raises for something its user can mend."""


class CommandError(Exception):
    """Shown as one line, without a traceback."""
