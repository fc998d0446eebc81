"""Probes: what the chosen models do with a wrong tag, a guessed tag, no tag and an unseen domain."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tagbench.common.lines import as_lines
from tagbench.data.encoding import NO_TAG, PREDICTED
from tagbench.evaluation.metrics.names import TITLES, worst
from tagbench.jobs.attend import Attend
from tagbench.report.document import MISSING, Block, Paragraph, Table, counted, series, spread, with_notes
from tagbench.report.evidence import runs_at
from tagbench.report.marks import mark_notes, marks_of
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.variants import BASELINE, VARIANTS, tag


def _score(run: Run, probe: str, domain: str, metric: str) -> float | None:
    if probe in run.probes:
        return run.probes[probe].scored.scores[domain][metric]
    return worst(metric) if run.status == "diverged" else None


def _own_guesses(results: Results, pair: str, runs: Sequence[Run]) -> dict[str, dict[str, int]]:
    """For each domain, how often models that write their own tag wrote each."""
    data = results.data.pairs[pair]
    truth = [name for name, part in (data.domains | data.unseen).items() for _ in range(part.texts["test"].size)]
    counts: Counter[tuple[str, str]] = Counter()
    for run in runs:
        if NO_TAG in run.probes and (tags := run.probes[NO_TAG].outputs[0].tags):
            counts.update(zip(truth, as_lines(results.blobs.read(tags)), strict=True))
    return {domain: {name: counts[domain, tag(name)] for name in data.domains} for domain in truth if counts}


def _missing_probes(results: Results, run: Run) -> list[str]:
    """The probes that a tested run should have and has not."""
    wanted = results.data.pairs[run.pair].encoding(run.cell).probes.sources.get(run.variant, {})
    missing = [name for name in wanted if name not in run.probes]
    if VARIANTS[run.variant].place and run.cell.model.has_attention and not run.analysis(Attend):
        missing.append("attention")
    return missing


def _gaps(results: Results, pair: str, runs: Sequence[Run]) -> Iterator[Paragraph]:
    tested = [run for run in runs if "test" in run.evaluations]
    gaps = [
        f"{run.variant} seed {run.seed} ({series(missing)})"
        for run in tested
        if (missing := _missing_probes(results, run))
    ]
    if gaps and results.study.probes:
        yield Paragraph(
            f"On {pair}, probes of {counted(len(gaps), 'finished run')} are missing, because their jobs failed or have "
            f"not run yet: {'; '.join(gaps)}. The runs' own scores stand. Run the study again to add the probes.",
            "warning",
        )


def blocks(results: Results) -> Iterator[Block]:
    study, metric = results.study, results.study.metric
    for pair, choice in results.choices.items():
        data = results.data.pairs[pair]
        runs = {variant: runs_at(results, pair, variant, choice.matched.name) for variant in study.variants}
        yield from _gaps(results, pair, [run for variant in study.searched for run in runs[variant]])
        probed = [variant for variant in runs if variant != BASELINE and any(run.probes for run in runs[variant])]
        if not probed:
            continue
        labels = {name: name for name in data.domains} | {name: f"{name} (unseen)" for name in data.unseen}
        marks = marks_of(results, pair, with_unseen=True)
        clean, probes = runs.get(BASELINE, []), [*map(tag, data.domains), PREDICTED, NO_TAG]
        rows = [
            (
                *(variant, marks.marked(label, domain)),
                *(spread([_score(run, probe, domain, metric) for run in runs[variant]]) for probe in probes),
                spread(
                    [
                        _score(r, NO_TAG, domain, metric) if domain in data.unseen else r.score("test", domain, metric)
                        for r in clean
                    ]
                ),
            )
            for variant in probed
            for domain, label in labels.items()
        ]
        heading = ("Variant", "Test set", *probes, BASELINE)
        caption = f"{pair}: {TITLES[metric]} on each test set under each tag, with the clean model beside it"
        caption = with_notes(caption, *mark_notes([marks]))
        yield Table(f"probes-{pair}", caption, heading, rows, range(2, len(heading)))

        guessers = {"naive Bayes on the source": data.encoding(choice.matched).probes.guesses}
        guessers |= {
            f"the {v} model": _own_guesses(results, pair, runs[v]) for v in probed if VARIANTS[v].channel == "target"
        }
        shares = [
            (
                *(guesser, labels[domain]),
                *(f"{count / sum(counts.values()):.0%}" for count in counts.values()),
                f"{counts[domain] / sum(counts.values()):.1%}" if domain in counts else MISSING,
            )
            for guesser, guesses in guessers.items()
            for domain, counts in guesses.items()
        ]
        heading = ("Predicted by", "Test set", *map(tag, data.domains), "Accuracy")
        yield Table(f"guesses-{pair}", f"{pair}: which tags are predicted", heading, shares, range(2, len(heading)))
        if any(VARIANTS[variant].channel == "target" for variant in probed):
            yield Paragraph("Given no tag, the target variant predicts its own.")
