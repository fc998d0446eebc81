"""The section "Changes": the domain terms and the sentences that each variant changed most. It quotes the corpus."""

from collections.abc import Iterator, Sequence

from tagbench.evaluation.metrics.scripts import tokenization_of
from tagbench.report.changed_sentences import changed_sentences
from tagbench.report.changed_terms import TermChange, changed_terms
from tagbench.report.document import Block, Examples, Table
from tagbench.report.evidence import Comparison
from tagbench.report.lookup import is_tested
from tagbench.store.pairing import PairedRuns
from tagbench.store.results import Results
from tagbench.study.schema import languages


def blocks(results: Results, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    for number, comparison in enumerate(comparisons):
        seeds = _seeds_with_outputs(comparison)
        if not seeds:
            continue
        folded = number > 0
        terms = changed_terms(results, comparison.pair, seeds)
        if terms:
            yield _terms_table(comparison, terms, folded)
        examples = changed_sentences(results, comparison.pair, seeds)
        if examples:
            caption = f"{comparison.pair} {comparison.variant}: the sentences that gained and lost most"
            yield Examples(caption, examples, folded)


def _seeds_with_outputs(comparison: Comparison) -> list[PairedRuns]:
    """The two runs of each seed in which both translated the test set, so neither diverged."""
    seeds = []
    for baseline, system in zip(comparison.baselines, comparison.systems, strict=True):
        if is_tested(baseline) and is_tested(system):
            seeds.append(PairedRuns(baseline, system))
    return seeds


def _terms_table(comparison: Comparison, terms: Sequence[TermChange], folded: bool) -> Table:
    pair, variant = comparison.pair, comparison.variant
    rows = []
    for each in terms:
        recalls = f"{each.baseline_recall:.0%}", f"{each.system_recall:.0%}"
        rows.append((each.domain, each.term, str(each.count), *recalls))
    heading = ("Domain", "Term", "In the references", comparison.baseline, variant)

    caption = f"{pair} {variant}: the domain terms that gained and lost most, with how often each was produced"
    _, target_language = languages(pair)
    term_characters = tokenization_of(target_language).term_characters
    if term_characters:
        caption += f". The script marks no words, so a term is any {term_characters} characters in a row"
    return Table(f"terms-{pair}-{variant}", caption, heading, rows, numbers=range(2, 5), folded=folded)
