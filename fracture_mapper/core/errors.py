"""Faults that the user can mend. Each message is one sentence: the file, the cause, the remedy."""

from collections.abc import Sequence


class FractureMapperError(Exception):
    """The base of every error that is reported without a traceback."""


class InputError(FractureMapperError):
    """An input file is missing, damaged, ambiguous or past a limit."""


class OptionError(FractureMapperError):
    """An option has a value that cannot be used, alone or with the others."""


class OutputError(FractureMapperError):
    """An output cannot be written without losing something."""


class ModelError(FractureMapperError):
    """A file is not a usable model."""


class DeviceError(FractureMapperError):
    """The device or library that the work needs is not available."""


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
