"""Corpora in which nothing says which text is which language."""

from collections.abc import Iterable
from itertools import combinations

from tagbench.common.errors import UsageError
from tagbench.common.languages import base_language
from tagbench.common.lines import tidy
from tagbench.data.corpus.formats import Format, Records, Table


def assumed_first_pair(corpora: Iterable[Format]) -> tuple[str, str] | None:
    """The first sentence pair, as it is read, of the first of these corpora whose order is only assumed."""
    for corpus in corpora:
        if isinstance(corpus, Table | Records) and corpus.order_is_assumed:
            for source, target, _ in corpus.rows():
                if tidy(source) and tidy(target):
                    return tidy(source), tidy(target)
    return None


def check_directions(corpora: Iterable[Format]) -> None:
    """Refuse a file that serves both directions while nothing gives its order: one of them would be wrong."""
    files = [corpus for corpus in corpora if isinstance(corpus, Table | Records)]
    for one, other in combinations(files, 2):
        if not _are_opposite(one.order.languages, other.order.languages):
            continue
        if one.files[0].path.samefile(other.files[0].path) and (one.order_is_assumed or other.order_is_assumed):
            source, target = one.order.languages
            raise UsageError(
                f"{one.files[0]} serves both {source}-{target} and {target}-{source}, but nothing says which of its "
                "columns is which language: give their order in the study, "
                f"as in {{train: FILE, columns: [{source}, {target}]}}"
            )


def _are_opposite(one: tuple[str, str], other: tuple[str, str]) -> bool:
    """Whether two pairs are the same languages the other way round, as de-en and en_GB-de are."""
    return one != other and list(map(base_language, one)) == list(map(base_language, reversed(other)))
