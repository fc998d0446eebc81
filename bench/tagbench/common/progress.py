"""Reporting the progress of slow work."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Takes what is being done and, where it is known, the fraction of that which is finished."""


def silent(activity: str, fraction: float | None) -> None:
    """A `Progress` that shows nothing."""


def duration(seconds: float) -> str:
    """A time span in a unit that suits it, such as `45 s`, `12 min` or `3.5 h`."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h"
