"""Errors that are the user's to fix, and so need a message and no traceback."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """A mistake in a study, a corpus or a command. The message names the place, cause and way out."""


class CutTranslation(UserWarning):
    """A translation reached the limit on its length, and so lacks its end."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """Name the valid word nearest to a wrong one, or list them all when none is near."""
    names = {name.lower(): name for name in valid}
    if nearest := difflib.get_close_matches(word.lower(), names, n=1):
        return f"did you mean {names[nearest[0]]}?"
    return f"choose from {', '.join(names.values())}"
