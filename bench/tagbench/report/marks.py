"""Marks for the scores that were taken against tokenised references."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tagbench.common.lines import as_lines
from tagbench.common.tokenised import is_tokenised
from tagbench.report.document import domain_name, series
from tagbench.store.results import Results
from tagbench.study.schema import POOLED, Split, languages


@dataclass(frozen=True)
class Marks:
    """For one pair's test or validation sets. A mark is a word, so that it can be read in a table without a caption."""

    pair: str
    domains: Collection[str]  # Those of the pooled set.
    tokenised: Collection[str]  # These may include unseen domains.

    def mark(self, domain: str) -> str:
        """`tokenised`, or `partly tokenised` for a pooled set that holds both kinds of text, or else nothing."""
        members = self.domains if domain == POOLED else [domain]
        count = sum(name in self.tokenised for name in members)
        if count == 0:
            return ""
        return "tokenised" if count == len(members) else "partly tokenised"

    def marked(self, text: str, domain: str = POOLED) -> str:
        """The heading of a row or column of the domain's scores, with its mark if it has one."""
        mark = self.mark(domain)
        return f"{text} ({mark})" if mark else text

    def domain(self, domain: str) -> str:
        return self.marked(domain_name(domain), domain)


@lru_cache(maxsize=64)
def _is_tokenised(references: bytes) -> bool:
    return is_tokenised(as_lines(references))


def marks_of(
    results: Results, pair: str, split: Split = "test", *, with_unseen: bool = False, of_source: bool = False
) -> Marks:
    """Decided from the stored references. With `of_source` they are the sources, as for a reverse system."""
    data = results.data.pairs[pair]
    parts = data.domains | data.unseen if with_unseen else data.domains
    tokenised = []
    for name, part in parts.items():
        text = part.texts[split]
        if _is_tokenised(results.blobs.read(text.source if of_source else text.target)):
            tokenised.append(name)
    direction = "-".join(reversed(languages(pair))) if of_source else pair
    return Marks(direction, list(data.domains), tokenised)


def marks_by_pair(results: Results) -> Mapping[str, Marks]:
    return {pair: marks_of(results, pair) for pair in results.study.pairs}


def shared_heading(marks: Sequence[Marks], domain: str) -> str:
    """The heading of a domain's column in a table of several pairs, such as `Europarl (tokenised in cs-en)`."""
    if len({each.mark(domain) for each in marks}) == 1:
        return marks[0].domain(domain)
    places = [f"{each.mark(domain)} in {each.pair}" for each in marks if each.mark(domain)]
    return f"{domain_name(domain)} ({', '.join(places)})"


def mark_notes(marks: Iterable[Marks]) -> list[str]:
    """What the marks mean, for a caption. It is empty if there are none."""
    places = [f"{name} {each.pair}" for each in marks for name in each.tokenised]
    if not places:
        return []
    return [
        f"The references of {series(places)} are tokenised, so marked scores cannot be compared with scores on plain "
        "text. Variants and setups share their references"
    ]
