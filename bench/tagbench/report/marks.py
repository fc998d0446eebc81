"""Marking the scores that were taken against tokenised references, as in `ECB (tokenised)`.

Such scores cannot be compared with scores on plain text, so every table of scores marks them.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tagbench.common.lines import as_lines
from tagbench.common.tokenised import is_tokenised
from tagbench.report.wording import domain_name, series
from tagbench.store.results import Results
from tagbench.study.schema import POOLED, Split, languages


@dataclass(frozen=True)
class Marks:
    """Which of a pair's test sets, or of its validation sets, have tokenised references.

    A mark is a word and not a symbol, so that a table can be read without its caption.
    """

    pair: str
    domains: Collection[str]  # Those of the pooled set.
    tokenised: Collection[str]  # The domains whose references are tokenised, which may include unseen ones.

    def mark(self, domain: str) -> str:
        """`tokenised`, or `partly tokenised` for a pooled set that holds both kinds of text, or else nothing."""
        members = self.domains if domain == POOLED else [domain]
        tokenised = [name for name in members if name in self.tokenised]
        if not tokenised:
            return ""
        if len(tokenised) == len(members):
            return "tokenised"
        return "partly tokenised"

    def marked(self, text: str, domain: str = POOLED) -> str:
        """The heading of a row or column of the domain's scores, with its mark if it has one."""
        mark = self.mark(domain)
        return f"{text} ({mark})" if mark else text

    def domain(self, domain: str) -> str:
        """The domain's name, with its mark if it has one."""
        return self.marked(domain_name(domain), domain)


@lru_cache(maxsize=64)
def _is_tokenised(references: bytes) -> bool:
    """Whether a file of references is tokenised. It is cached because most tables ask about the same files."""
    return is_tokenised(as_lines(references))


def marks_of(
    results: Results, pair: str, split: Split = "test", *, with_unseen: bool = False, of_source: bool = False
) -> Marks:
    """A pair's marks, decided from its stored references.

    `of_source` takes the sources as the references, as they are for back-translation's reverse system.
    """
    data = results.data.pairs[pair]
    slices = dict(data.domains)
    if with_unseen:
        slices |= data.unseen

    tokenised = []
    for domain, domain_slice in slices.items():
        text = domain_slice.texts[split]
        references = text.source if of_source else text.target
        if _is_tokenised(results.blobs.read(references)):
            tokenised.append(domain)

    source, target = languages(pair)
    direction = f"{target}-{source}" if of_source else pair
    return Marks(direction, list(data.domains), tokenised)


def marks_by_pair(results: Results) -> Mapping[str, Marks]:
    """The marks of each pair's test sets."""
    return {pair: marks_of(results, pair) for pair in results.study.pairs}


def shared_heading(marks: Sequence[Marks], domain: str) -> str:
    """The heading of a domain's column in a table of several pairs, such as `Europarl (tokenised in cs-en)`."""
    kinds = {each.mark(domain) for each in marks}
    if len(kinds) == 1:
        return marks[0].domain(domain)
    places = [f"{each.mark(domain)} in {each.pair}" for each in marks if each.mark(domain)]
    return f"{domain_name(domain)} ({', '.join(places)})"


def mark_notes(marks: Iterable[Marks]) -> list[str]:
    """A sentence for a caption, which says what the marks mean. The list is empty if nothing is marked."""
    places = [f"{domain} {each.pair}" for each in marks for domain in each.tokenised]
    if not places:
        return []
    return [
        f"The references of {series(places)} are tokenised, so marked scores cannot be compared with scores on plain "
        "text. Variants and setups share their references"
    ]
