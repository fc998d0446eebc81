"""Attention: how much of it the tag gets, and a map for a sentence of each domain."""

from collections.abc import Iterator, Sequence

import numpy as np
import safetensors.numpy

from tagbench.common.lines import as_lines
from tagbench.data.text.marks import JOINER
from tagbench.data.text.vocabulary import EOS, SPECIALS
from tagbench.evaluation.statistics.resampling import Floats
from tagbench.jobs.attend import Attend
from tagbench.report import figures
from tagbench.report.document import Block, Figures, Table, domain_name, spaced, spread
from tagbench.report.evidence import runs_at
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import POOLED
from tagbench.study.variants import VARIANTS

MAX_MAPS, MAX_TOKENS = 4, 40


def _arrays(results: Results, run: Run) -> dict[str, Floats]:
    attended = run.analysis(Attend)
    assert attended
    return safetensors.numpy.load(results.blobs.read(attended.arrays))


def _shares(results: Results, runs: Sequence[Run]) -> list[str]:
    """For each domain, and then what even attention would give."""
    data, arrays = results.data.pairs[runs[0].pair], [_arrays(results, run) for run in runs]
    ends = VARIANTS[runs[0].variant].tag_ends
    sets = [*data.lines("test").values(), range(data.size("test"))]
    if not ends:
        return ["not measured"] * (len(sets) + 1)
    on_tags = [np.sum([each[end] for end in ends], axis=0) for each in arrays]
    shares = [spread([100 * float(each[lines].mean()) for each in on_tags]) for lines in sets]
    return [*shares, f"{100 * (len(ends) / arrays[0]['length']).mean():.1f}"]


def _maps(results: Results, run: Run, quote: bool) -> Figures:
    data, arrays = results.data.pairs[run.pair], _arrays(results, run)
    text = data.encoding(run.cell).corpora[run.variant]["test"].text
    sources, targets = (as_lines(results.blobs.read(side)) for side in (text.source, text.target))

    def tokens(line: str) -> list[str]:
        words = [word.partition("￨")[0] for word in line.split(" ")]
        is_tag = {f"@{name}@" for name in data.domains}.__contains__
        return [word.replace(JOINER, "·") if quote or is_tag(word) else "" for word in words]

    panels = {}
    for domain, lines in list(data.lines("test").items())[:MAX_MAPS]:
        line = next(int(key) for key in arrays if key.isdecimal() and int(key) in lines)
        if max(arrays[str(line)].shape) <= MAX_TOKENS:
            rows = [*tokens(targets[line]), SPECIALS[EOS]]
            panel = figures.attention(f"{run.pair}, {domain}", tokens(sources[line]), rows, arrays[str(line)])
            panels[f"attention-{run.pair}-{domain}"] = panel
    setup = f" with {spaced(run.cell.setup)}" if len(results.study.setups) > 1 else ""
    return Figures(
        f"Where seed {run.seed} of {run.variant}{setup} looks in the source (across) for each token (down).", panels
    )


def blocks(results: Results, quote: bool) -> Iterator[Block]:
    study = results.study
    for pair, setups in results.setups.items():
        groups = {
            (spaced(name), variant): runs
            for name, choice in setups.items()
            for variant in study.searched
            if (runs := [run for run in runs_at(results, pair, variant, choice.matched.name) if run.analysis(Attend)])
        }
        start = 0 if len(study.setups) > 1 else 1
        if rows := [(*key[start:], *_shares(results, runs)) for key, runs in groups.items() if VARIANTS[key[1]].place]:
            heading = (*("Setup", "Variant")[start:], *map(domain_name, (*study.domains, POOLED)), "If it were even")
            caption = f"{pair}: the tag's share of attention, in per cent, as the models read the test references"
            yield Table(f"attention-{pair}", caption, heading, rows, range(2 - start, len(heading)))
        if groups:
            best = max((runs[0] for runs in groups.values()), key=lambda run: run.score("valid") or 0)
            if (maps := _maps(results, best, quote)).panels:
                yield maps
