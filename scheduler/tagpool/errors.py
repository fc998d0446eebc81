"""Errors of the pool itself, as opposed to those of a job."""


class PoolError(Exception):
    """The pool cannot work as it is set up. The message names the cause."""


class BlobError(OSError):
    """A blob is missing, or no longer has the content that its name promises."""
