"""Errors that the command line shows as one message, without a traceback."""


class InputError(Exception):
    """Something the user can put right. The message names the file or option, and the remedy."""


class RecordTooShortError(InputError):
    """The record has too few frames for the analysis; `run` skips that stage and says why."""


class DamagedStoreError(InputError):
    """A store is unfinished, or differs from its manifest."""
