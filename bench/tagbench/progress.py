"""How slow work says what it is doing."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Takes what is being done and, where it is known, the fraction of that which is finished."""


def silent(activity: str, fraction: float | None) -> None:
    """Progress that nobody watches."""
