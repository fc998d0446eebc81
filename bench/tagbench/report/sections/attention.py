"""Attention: how much of it the tag gets, and a map for a sentence of each domain."""

from collections.abc import Iterator, Sequence

import safetensors.numpy

from tagbench.common.lines import as_lines
from tagbench.data.text.marks import JOINER
from tagbench.data.text.vocabulary import EOS, SPECIALS
from tagbench.evaluation.statistics.resampling import Floats
from tagbench.report import figures
from tagbench.report.document import Block, Figures, Table, domain_name, spaced, spread
from tagbench.report.evidence import runs_at
from tagbench.store.results import Results
from tagbench.study.schema import POOLED
from tagbench.study.variants import VARIANTS
from tagbench.sweep.runs import Run

MAX_MAPS, MAX_TOKENS = 4, 40


def _arrays(results: Results, run: Run) -> dict[str, Floats]:
    assert run.attention
    return safetensors.numpy.load(results.blobs.read(run.attention.arrays))


def _shares(results: Results, runs: Sequence[Run]) -> list[str]:
    """For each domain, and then what even attention would give."""
    data, arrays = results.data.pairs[runs[0].pair], [_arrays(results, run) for run in runs]
    place = "first" if VARIANTS[runs[0].variant].is_in_front else "last"
    sets = [*data.lines("test").values(), range(data.size("test"))]
    shares = [spread([100 * float(each[place][lines].mean()) for each in arrays]) for lines in sets]
    return [*shares, f"{100 * (1 / arrays[0]['length']).mean():.1f}"]


def _maps(results: Results, run: Run, quote: bool) -> Figures:
    data, arrays = results.data.pairs[run.pair], _arrays(results, run)
    text = data.encoding(run.cell).corpora[run.corpus]["test"].text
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
    for pair, setups in results.plan.setups.items():
        groups = {
            (spaced(name), variant): runs
            for name, choice in setups.items()
            for variant in study.searched
            if (runs := [run for run in runs_at(results, pair, variant, choice.matched.name) if run.attention])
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
