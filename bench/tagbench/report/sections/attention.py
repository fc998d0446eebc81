"""The section "Attention": how much of it the tag gets, and a map of it for a sentence of each domain."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import safetensors.numpy

from tagbench.common.lines import as_lines
from tagbench.data.text.marks import JOINER
from tagbench.data.text.vocabulary import EOS, SPECIALS
from tagbench.data.token_ids import FEATURE_SEPARATOR
from tagbench.evaluation.statistics.resampling import Floats
from tagbench.jobs.attend import Attend
from tagbench.report.document import Block, Figures, Table
from tagbench.report.figures.heat_maps import plot_attention
from tagbench.report.lookup import domains_and_pooled, has_several_setups, lines_with_pooled, runs_at
from tagbench.report.wording import domain_name, mean_and_deviation, spaced
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.variants import VARIANTS, tag

MAX_MAPS = 4  # For one pair.
MAX_TOKENS = 40  # On either side of a map that can still be read.

Groups = Mapping[tuple[str, str], Sequence[Run]]  # The seeds' runs, by setup and variant.


def blocks(results: Results, quote: bool) -> Iterator[Block]:
    """Without `quote`, the maps are labelled with the tags only."""
    for pair in results.setups:
        groups = _measured_runs(results, pair)
        if not groups:
            continue
        yield from _shares_table(results, pair, groups)
        first_seeds = [runs[0] for runs in groups.values()]
        best = max(first_seeds, key=lambda run: run.score("valid") or 0)
        yield from _maps(results, best, quote)


def _measured_runs(results: Results, pair: str) -> Groups:
    """The runs at each setup's matched cell whose attention has been measured."""
    groups = {}
    for setup, choice in results.setups[pair].items():
        for variant in results.study.searched:
            runs = runs_at(results, pair, variant, choice.matched)
            measured = [run for run in runs if run.analysis(Attend)]
            if measured:
                groups[setup, variant] = measured
    return groups


def _measurements(results: Results, run: Run) -> dict[str, Floats]:
    """The arrays that a run's `Attend` job stored.

    `first` and `last` have each test sentence's share of attention on that token of the source, and `length` has each
    source's length. A few sentences have their whole map, [target, source], under their line number.
    """
    attended = run.analysis(Attend)
    assert attended
    return safetensors.numpy.load(results.blobs.read(attended.arrays))


def _shares_table(results: Results, pair: str, groups: Groups) -> Iterator[Table]:
    """A table of the tag's share of attention, if any variant has its tag among the source's tokens."""
    shows_setup = has_several_setups(results.study)
    rows = []
    for (setup, variant), runs in groups.items():
        if VARIANTS[variant].place:
            labels = [spaced(setup), variant] if shows_setup else [variant]
            rows.append((*labels, *_shares(results, runs)))
    if not rows:
        return
    label_titles = ["Setup", "Variant"] if shows_setup else ["Variant"]
    domain_titles = [domain_name(domain) for domain in domains_and_pooled(results.study)]
    heading = (*label_titles, *domain_titles, "If it were even")
    caption = f"{pair}: the tag's share of attention, in per cent, as the models read the test references"
    yield Table(f"attention-{pair}", caption, heading, rows, numbers=range(len(label_titles), len(heading)))


def _shares(results: Results, runs: Sequence[Run]) -> list[str]:
    """The tag's share in each domain and in the pooled set, and then its share if all tokens got the same."""
    test_sets = lines_with_pooled(results.data.pairs[runs[0].pair], "test")
    tag_ends = VARIANTS[runs[0].variant].tag_ends
    if not tag_ends:
        return ["not measured"] * (len(test_sets) + 1)

    measurements = [_measurements(results, run) for run in runs]
    on_tags_by_seed = []
    for arrays in measurements:
        on_tags_by_seed.append(np.sum([arrays[end] for end in tag_ends], axis=0))  # [sentences]

    shares = []
    for lines in test_sets.values():
        percentages = [100 * float(on_tags[lines].mean()) for on_tags in on_tags_by_seed]
        shares.append(mean_and_deviation(percentages))
    even_shares = len(tag_ends) / measurements[0]["length"]  # [sentences]
    return [*shares, f"{100 * even_shares.mean():.1f}"]


def _maps(results: Results, run: Run, quote: bool) -> Iterator[Figures]:
    """The run's attention for one sentence of each of the first domains, unless the sentences are too long."""
    data = results.data.pairs[run.pair]
    arrays = _measurements(results, run)
    maps = {int(key): weights for key, weights in arrays.items() if key.isdecimal()}  # By line number.
    text = data.encoding(run.cell).corpora[run.variant]["test"].text
    sources = as_lines(results.blobs.read(text.source))
    targets = as_lines(results.blobs.read(text.target))
    tags = {tag(domain) for domain in data.domains}

    panels = {}
    for domain, lines in list(data.lines("test").items())[:MAX_MAPS]:
        line = next(line for line in maps if line in lines)
        if max(maps[line].shape) > MAX_TOKENS:
            continue
        source = _token_labels(sources[line], tags, quote)
        target = [*_token_labels(targets[line], tags, quote), SPECIALS[EOS]]
        panels[f"attention-{run.pair}-{domain}"] = plot_attention(f"{run.pair}, {domain}", source, target, maps[line])
    if not panels:
        return

    model = f"seed {run.seed} of {run.variant}"
    if has_several_setups(results.study):
        model += f" with {spaced(run.cell.setup)}"
    yield Figures(f"Where {model} looks in the source (across) for each token (down).", panels)


def _token_labels(line: str, tags: Collection[str], quote: bool) -> list[str]:
    """A label for each token of a segmented line. Without `quote`, all but the tags are blank."""
    labels = []
    for token_with_feature in line.split(" "):
        token, _, _ = token_with_feature.partition(FEATURE_SEPARATOR)
        if quote or token in tags:
            labels.append(token.replace(JOINER, "·"))
        else:
            labels.append("")
    return labels
