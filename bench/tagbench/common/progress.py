"""How slow work says what it is doing."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Takes what is being done and, where it is known, the fraction of that which is finished."""


def silent(activity: str, fraction: float | None) -> None:
    """Progress that nobody watches."""


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"
