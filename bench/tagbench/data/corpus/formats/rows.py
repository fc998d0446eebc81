"""What every format gives."""

from tagbench.common.errors import UsageError

Row = tuple[str, str, str]  # Source, target and document, as written.


class NotParallel(UsageError):
    """The file may be sound, but it is not parallel text of the pair that was asked for."""
