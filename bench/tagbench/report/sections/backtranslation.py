"""The section "Back-translation": each method's scores, the methods against each other, and the text that they had."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from tagbench.evaluation.metrics.names import TITLES
from tagbench.report.differences import difference_notes, judgements
from tagbench.report.document import Block, Paragraph, Table
from tagbench.report.lookup import distinct
from tagbench.report.marks import mark_notes, marks_of
from tagbench.report.setup_scores import Setup, finished_setups
from tagbench.report.wording import mean_and_deviation, with_notes
from tagbench.store.results import Results
from tagbench.study.cell import SETUP_AXES, spelt
from tagbench.study.schema import POOLED, Study, languages

# The reverse system translates from the target language to the source, and so makes the synthetic pairs.
REVERSE_METRICS = ("bleu", "chrf")


def blocks(results: Results) -> Iterator[Block]:
    study = results.study
    if not any(study.synthetic_domains(cell) for cell in study.cells):
        return
    epoch_sizes = distinct(f"{_sized_study(results, pair).epoch_size:,}" for pair in study.pairs)
    yield Paragraph(
        f"Every model, the reverse ones too, reads {' or '.join(epoch_sizes)} pairs in an epoch, and goes over its own "
        "again if it has fewer. Each seed has its own reverse system. No synthetic pair is validated or tested on."
    )
    for pair in results.data.pairs:
        setups = finished_setups(results, pair)
        if setups:
            yield _scores_table(results, pair, setups)
            yield from _methods_compared(results, pair, setups)
    yield _further_text(results)


def _sized_study(results: Results, pair: str) -> Study:
    return results.study.with_train_sizes(results.data.pairs[pair].sizes("train"))


def _other_settings(setup: Setup) -> str:
    """The setup's name without its back-translation options, such as `train_size=1000`."""
    settings = {}
    for axis, value in setup.cell.active.items():
        if axis in SETUP_AXES and not axis.startswith("backtranslation"):
            settings[axis] = value
    return spelt(settings)


def _method(setup: Setup) -> str:
    """The setup's back-translation method, with those of its options that the grid varies, as in `nmt (ratio=2)`."""
    options = {}
    for axis, value in setup.cell.active.items():
        if axis.startswith("backtranslation."):
            options[axis.removeprefix("backtranslation.")] = value
    method = setup.cell.backtranslation.method
    return f"{method} ({spelt(options)})" if options else method


def _scores_table(results: Results, pair: str, setups: Sequence[Setup]) -> Table:
    """Each setup's amounts of data, its test score, and its reverse system's test scores."""
    study = _sized_study(results, pair)
    rows = []
    for setup in setups:
        real = sum(study.real_pairs(setup.cell).values())
        synthetic = sum(study.synthetic_pairs(setup.cell).values())
        score = mean_and_deviation(setup.mean[:, 0].tolist())  # Column 0 is on the real test set.
        reverse_scores = [_reverse_score(setup, metric) for metric in REVERSE_METRICS]
        rows.append((_other_settings(setup), _method(setup), f"{real:,}", f"{synthetic:,}", score, *reverse_scores))

    marks = marks_of(results, pair)
    reverse_marks = marks_of(results, pair, of_source=True)
    reverse_titles = [reverse_marks.marked(f"Reverse {TITLES[metric]}") for metric in REVERSE_METRICS]
    heading = ("Setup", "Method", "Real pairs", "Synthetic", marks.marked(TITLES[study.metric]), *reverse_titles)
    caption = f"{pair}: test scores averaged over the variants, and each reverse system's own on the same sentences"
    caption = with_notes(caption, *mark_notes([marks, reverse_marks]))
    return Table(f"backtranslation-{pair}", caption, heading, rows, numbers=range(2, len(heading)))


def _reverse_score(setup: Setup, metric: str) -> str:
    """The test score of the setup's reverse systems. The variants of a seed share one, so any variant will do."""
    runs = next(iter(setup.runs.values()))
    return mean_and_deviation([run.reverse.scores[POOLED][metric] if run.reverse else None for run in runs])


def _pairs_of_methods(setups: Sequence[Setup]) -> list[tuple[Setup, Setup]]:
    """Every two setups that differ in back-translation only. Where one has none, it is the second of the two."""
    groups: dict[str, list[Setup]] = {}
    for setup in setups:
        groups.setdefault(_other_settings(setup), []).append(setup)
    pairs = []
    for group in groups.values():
        none_first = sorted(group, key=lambda setup: setup.cell.backtranslation.method != "none")
        pairs += [(later, earlier) for earlier, later in combinations(none_first, 2)]
    return pairs


def _methods_compared(results: Results, pair: str, setups: Sequence[Setup]) -> Iterator[Table]:
    """A table of the differences between methods, if any two setups differ in nothing else."""
    pairs = _pairs_of_methods(setups)
    if not pairs:
        return
    metric = results.study.metric
    differences = [one.against(other) for one, other in pairs]
    judged = judgements(differences, metric)
    rows = []
    for (one, other), difference, judgement in zip(pairs, differences, judged, strict=True):
        rows.append((_other_settings(one), _method(one), _method(other), difference.text, judgement.label))

    marks = marks_of(results, pair)
    caption = f"{pair}: the methods against each other in test {TITLES[metric]}, with 95% intervals"
    caption = with_notes(caption, *mark_notes([marks]), *difference_notes(differences, judged))
    heading = ("Setup", "Method", "Against", marks.marked("Difference"), "Verdict")
    yield Table(f"backtranslation-effects-{pair}", caption, heading, rows, numbers=range(3, 4))


def _further_text(results: Results) -> Table:
    """How many lines of each domain's monolingual and synthetic text were read, dropped and kept."""
    rows = []
    for pair, data in results.data.pairs.items():
        source_language, target_language = languages(pair)
        for domain, supplement in data.supplements.items():
            samples = [
                (f"monolingual {source_language}", supplement.source),
                (f"monolingual {target_language}", supplement.target),
                ("your synthetic pairs", supplement.synthetic),
            ]
            for kind, sample in samples:
                if sample:
                    rows.append((pair, domain, kind, f"{sample.read:,}", f"{sample.held_out:,}", f"{sample.size:,}"))
    heading = ("Pair", "Domain", "Text", "Read", "In a held-out set", "Kept")
    caption = "Lines of further text, and those dropped as held out"
    return Table("monolingual", caption, heading, rows, numbers=range(3, 6))
