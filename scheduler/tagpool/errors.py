"""Errors of the pool itself, as opposed to those of a job."""


class PoolError(Exception):
    """The pool cannot work as it is set up. The message names the cause."""
