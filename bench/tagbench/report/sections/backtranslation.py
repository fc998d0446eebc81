"""Back-translation in the report: each method at each size of parallel data, and the text that it had."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from tagbench.evaluation.metrics.names import TITLES
from tagbench.report.differences import difference_notes, judgements
from tagbench.report.document import Block, Paragraph, Table, spread, with_notes
from tagbench.report.marks import mark_notes, marks_of
from tagbench.report.sections.setups import Setup, finished_setups
from tagbench.store.results import Results
from tagbench.study.cell import SETUP_AXES, spelt
from tagbench.study.schema import POOLED, languages


def _rest(setup: Setup) -> str:
    """All that sets it apart but for its synthetic pairs."""
    return spelt({a: v for a, v in setup.cell.active.items() if a in SETUP_AXES and not a.startswith("backtr")})


def _method(setup: Setup) -> str:
    options = {a.partition(".")[2]: v for a, v in setup.cell.active.items() if a.startswith("backtranslation.")}
    return setup.cell.backtranslation.method + (f" ({spelt(options)})" if options else "")


def _systems(results: Results, pair: str, setups: Sequence[Setup]) -> Table:
    study, rows = results.study, []
    for setup in setups:
        runs = next(iter(setup.runs.values()))
        rows.append(
            (
                _rest(setup),
                _method(setup),
                *(f"{sum(pairs(setup.cell).values()):,}" for pairs in (study.real_pairs, study.synthetic_pairs)),
                spread(setup.mean[:, 0].tolist()),
                *(
                    spread([r.reverse.scores[POOLED][metric] if r.reverse else None for r in runs])
                    for metric in ("bleu", "chrf")
                ),
            )
        )
    marks = marks_of(results, pair)
    reverse_marks = marks_of(results, pair, of_source=True)
    reverse_titles = [reverse_marks.marked(title) for title in ("Reverse BLEU", "Reverse chrF")]
    heading = ("Setup", "Method", "Real pairs", "Synthetic", marks.marked(TITLES[study.metric]), *reverse_titles)
    caption = f"{pair}: test scores averaged over the variants, and each reverse system's own on the same sentences"
    caption = with_notes(caption, *mark_notes([marks, reverse_marks]))
    return Table(f"backtranslation-{pair}", caption, heading, rows, range(2, 7))


def _effects(results: Results, pair: str, setups: Sequence[Setup]) -> Iterator[Table]:
    metric = results.study.metric
    ordered = sorted(setups, key=lambda setup: setup.cell.backtranslation.method != "none")
    pairs = [(one, other) for other, one in combinations(ordered, 2) if _rest(one) == _rest(other)]
    pairs.sort(key=lambda pair: [*map(_rest, setups)].index(_rest(pair[0])))
    if not pairs:
        return
    differences = [one.against(other) for one, other in pairs]
    judged = judgements(differences, metric)
    rows = [
        (_rest(one), _method(one), _method(other), gap.text, judgement.verdict)
        for (one, other), gap, judgement in zip(pairs, differences, judged, strict=True)
    ]
    marks = marks_of(results, pair)
    caption = f"{pair}: the methods against each other in test {TITLES[metric]}, with 95% intervals"
    caption = with_notes(caption, *mark_notes([marks]), *difference_notes(differences, judged))
    heading = ("Setup", "Method", "Against", marks.marked("Difference"), "Verdict")
    yield Table(f"backtranslation-effects-{pair}", caption, heading, rows, range(3, 4))


def blocks(results: Results) -> Iterator[Block]:
    study = results.study
    if not any(map(study.synthetic_pairs, study.cells)):
        return
    yield Paragraph(
        f"Every model, the reverse ones too, reads {study.epoch_size:,} pairs in an epoch, and goes over its own "
        "again if it has fewer. Each seed has its own reverse system. No synthetic pair is validated or tested on."
    )
    texts = []
    for pair, data in results.data.pairs.items():
        if setups := finished_setups(results, pair):
            yield _systems(results, pair, setups)
            yield from _effects(results, pair, setups)
        kinds = (*(f"monolingual {code}" for code in languages(pair)), "your synthetic pairs")
        texts += [
            (pair, domain, kind, *(f"{n:,}" for n in (sample.read, sample.held_out, sample.size)))
            for domain, supplement in data.supplements.items()
            for kind, (_, sample) in zip(kinds, supplement, strict=True)
            if sample
        ]
    heading = ("Pair", "Domain", "Text", "Read", "In a held-out set", "Kept")
    yield Table("monolingual", "Lines of further text, and those dropped as held out", heading, texts, range(3, 6))
