"""The section "Probes": what the chosen models do with a wrong tag, a predicted tag, no tag and an unseen domain."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tagbench.common.lines import as_lines
from tagbench.data.encoding import NO_TAG, PREDICTED
from tagbench.data.prepared import PairData
from tagbench.evaluation.metrics.names import TITLES, worst
from tagbench.jobs.attend import Attend
from tagbench.report.document import Block, Paragraph, Table
from tagbench.report.lookup import is_tested, matched_runs
from tagbench.report.marks import mark_notes, marks_of
from tagbench.report.wording import MISSING, counted, mean_and_deviation, series, with_notes
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.variants import BASELINE, VARIANTS, tag

RunsByVariant = Mapping[str, Sequence[Run]]
Predictions = Mapping[str, Mapping[str, int]]  # Numbers of test sentences, by true domain and then predicted domain.


def blocks(results: Results) -> Iterator[Block]:
    for pair in results.choices:
        yield from _missing_probes_warning(results, pair)
        probed = _probed_runs(results, pair)
        if not probed:
            continue
        writing_own_tag = {variant: runs for variant, runs in probed.items() if VARIANTS[variant].channel == "target"}
        yield _scores_table(results, pair, probed)
        yield _predictions_table(results, pair, writing_own_tag)
        if writing_own_tag:
            yield Paragraph("Given no tag, the target variant predicts its own.")


def _probed_runs(results: Results, pair: str) -> RunsByVariant:
    """The matched cell's runs of each variant that has probes, other than the baseline."""
    probed = {}
    for variant in results.study.variants:
        runs = matched_runs(results, pair, variant)
        if variant != BASELINE and any(run.probes for run in runs):
            probed[variant] = runs
    return probed


def _missing_probes_warning(results: Results, pair: str) -> Iterator[Paragraph]:
    """A warning if tested runs lack probes that the study asks for."""
    if not results.study.probes:
        return
    gaps = []
    for variant in results.study.searched:
        for run in filter(is_tested, matched_runs(results, pair, variant)):
            missing = _missing_probes(results, run)
            if missing:
                gaps.append(f"{variant} seed {run.seed} ({series(missing)})")
    if gaps:
        yield Paragraph(
            f"On {pair}, probes of {counted(len(gaps), 'finished run')} are missing, because their jobs failed or have "
            f"not run yet: {'; '.join(gaps)}. The runs' own scores stand. Run the study again to add the probes.",
            "warning",
        )


def _missing_probes(results: Results, run: Run) -> list[str]:
    """The probes that a tested run should have and has not."""
    encoding = results.data.pairs[run.pair].encoding(run.cell)
    wanted = encoding.probes.sources.get(run.variant, {})
    missing = [name for name in wanted if name not in run.probes]
    wants_attention = VARIANTS[run.variant].place is not None and run.cell.model.has_attention
    if wants_attention and not run.analysis(Attend):
        missing.append("attention")
    return missing


def _test_set_labels(data: PairData) -> dict[str, str]:
    """The label of each test set, by domain: the trained domains, and then the unseen ones."""
    trained = {domain: domain for domain in data.domains}
    unseen = {domain: f"{domain} (unseen)" for domain in data.unseen}
    return trained | unseen


def _scores_table(results: Results, pair: str, probed: RunsByVariant) -> Table:
    """Each variant's score on each test set under each tag."""
    data, metric = results.data.pairs[pair], results.study.metric
    marks = marks_of(results, pair, with_unseen=True)
    probes = [*map(tag, data.domains), PREDICTED, NO_TAG]
    rows = []
    for variant, runs in probed.items():
        for domain, label in _test_set_labels(data).items():
            scores = [_probe_score(runs, probe, domain, metric) for probe in probes]
            rows.append((variant, marks.marked(label, domain), *scores, _baseline_score(results, pair, domain)))
    heading = ("Variant", "Test set", *probes, BASELINE)
    caption = f"{pair}: {TITLES[metric]} on each test set under each tag, with the clean model beside it"
    caption = with_notes(caption, *mark_notes([marks]))
    return Table(f"probes-{pair}", caption, heading, rows, numbers=range(2, len(heading)))


def _probe_score(runs: Sequence[Run], probe: str, domain: str, metric: str) -> str:
    """The seeds' score on a test set under one probe. A diverged run scores as an empty output."""
    scores: list[float | None] = []
    for run in runs:
        if probe in run.probes:
            scores.append(run.probes[probe].scored.scores[domain][metric])
        elif run.status == "diverged":
            scores.append(worst(metric))
        else:
            scores.append(None)
    return mean_and_deviation(scores)


def _baseline_score(results: Results, pair: str, domain: str) -> str:
    """The baseline's score on a test set. Only its probe without a tag translates the unseen domains."""
    runs = matched_runs(results, pair, BASELINE)
    metric = results.study.metric
    if domain in results.data.pairs[pair].unseen:
        return _probe_score(runs, NO_TAG, domain, metric)
    return mean_and_deviation([run.score("test", domain, metric) for run in runs])


def _predictions_table(results: Results, pair: str, writing_own_tag: RunsByVariant) -> Table:
    """The share of each test set that is given each tag, by the classifier and by models that write their own tag."""
    data = results.data.pairs[pair]
    encoding = data.encoding(results.choices[pair].matched)
    by_predictor: dict[str, Predictions] = {"naive Bayes on the source": encoding.probes.guesses}
    for variant, runs in writing_own_tag.items():
        by_predictor[f"the {variant} model"] = _written_tags(results, pair, runs)

    labels = _test_set_labels(data)
    rows = []
    for predictor, predictions in by_predictor.items():
        for domain, counts in predictions.items():
            total = sum(counts.values())
            shares = [f"{count / total:.0%}" for count in counts.values()]
            accuracy = f"{counts[domain] / total:.1%}" if domain in counts else MISSING  # An unseen domain has no tag.
            rows.append((predictor, labels[domain], *shares, accuracy))
    heading = ("Predicted by", "Test set", *map(tag, data.domains), "Accuracy")
    caption = f"{pair}: which tags are predicted"
    return Table(f"guesses-{pair}", caption, heading, rows, numbers=range(2, len(heading)))


def _written_tags(results: Results, pair: str, runs: Sequence[Run]) -> Predictions:
    """How often the runs wrote each domain's tag when they were given none. It is empty if they wrote no tags."""
    data = results.data.pairs[pair]
    test_sets = data.domains | data.unseen
    domain_of_line = []
    for domain, domain_slice in test_sets.items():
        domain_of_line += [domain] * domain_slice.texts["test"].size

    counts: Counter[tuple[str, str]] = Counter()  # By true domain and written tag.
    for run in runs:
        if NO_TAG not in run.probes:
            continue
        stored_tags = run.probes[NO_TAG].outputs[0].tags
        if stored_tags:
            tag_of_line = as_lines(results.blobs.read(stored_tags))
            counts.update(zip(domain_of_line, tag_of_line, strict=True))
    if not counts:
        return {}

    predictions = {}
    for domain in test_sets:
        predictions[domain] = {predicted: counts[domain, tag(predicted)] for predicted in data.domains}
    return predictions
