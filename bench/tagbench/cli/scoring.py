"""The score command."""

import json
import os
from argparse import Namespace

from tagbench.errors import UsageError, suggest
from tagbench.scoring.files import score as score_files
from tagbench.scoring.names import CONTENT_METRICS, METRICS, TITLES
from tagbench.scoring.significance import Effect, holm, verdict
from tagbench.scoring.words import bracketed, probability, signed


def _as_json(effect: Effect) -> dict[str, object]:
    return {"mean": effect.mean, "interval": effect.interval, "by_seed": effect.by_seed}


def score(options: Namespace) -> None:
    known = {name.lower(): name for name in TITLES}
    if unknown := [name for name in options.metrics if name.lower() not in known]:
        raise UsageError(f"there is no metric {unknown[0]}: {suggest(unknown[0], TITLES)}")
    metrics = list(dict.fromkeys(known[name.lower()] for name in options.metrics)) or list(METRICS)
    if options.stopwords and not set(metrics) & set(CONTENT_METRICS):
        metrics += CONTENT_METRICS
    board = score_files(
        options.ref[0],
        options.hyp,
        options.lang,
        metrics=metrics,
        stopwords=options.stopwords,
        seeds=options.seeds,
        sentence_scores=options.sentence_scores,
        resamples=options.resamples,
        processes=os.cpu_count() or 1,
    )
    primary = metrics[0]
    effects = [system.effects[primary] for system in board.systems[1:]]
    verdicts = [None, *(verdict(e, p, primary) for e, p in zip(effects, holm([e.p for e in effects]), strict=True))]
    if options.json:
        systems = [
            {
                "files": [str(path) for path in system.files],
                "scores": {name: _as_json(value) for name, value in system.scores.items()},
                "effects": {name: _as_json(value) | {"p": value.p} for name, value in system.effects.items()},
                "verdict": judged,
            }
            for system, judged in zip(board.systems, verdicts, strict=True)
        ]
        print(json.dumps({"systems": systems, "signatures": board.signatures}, indent=2))
        return

    width = max(8, *(len(TITLES[name]) for name in metrics))
    for system, judged in zip(board.systems, verdicts, strict=True):
        print(*system.files)
        for name, value in system.scores.items():
            line = "  {:{}} {:6.2f}  [{:.2f}, {:.2f}]".format(
                TITLES.get(name, name), width, value.mean, *value.interval
            )
            if effect := system.effects.get(name):
                line = (
                    f"{line:{width + 28}}{signed(effect.mean)} {bracketed(effect.interval)}  p {probability(effect.p)}"
                )
            print(line + (f"  {judged}" if judged and name == primary else ""))
    print("\nIntervals are 95%." + (" Differences are from the first system." if effects else ""))
    if effects and options.seeds == 1:
        print("With one seed they compare these outputs, not the methods: run-to-run noise is unmeasured.")
    for name, signature in board.signatures.items():
        print(f"{TITLES[name]}: {signature}")
