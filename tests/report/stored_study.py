"""Ways to alter the `results` fixture without training, and to read the report that it then gives."""

import shutil
from dataclasses import replace
from pathlib import Path

import tagbench
from tagbench.common.lines import as_bytes
from tagbench.report.document import Paragraph, Table
from tagbench.report.sections import answer

PAIR = "qaa-en"


def load_stored_study(folder):
    """Unpack the stored study into a folder, and give its results with a list of runs that can be altered."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.tar.xz", folder, filter="data")
    stored = tagbench.load_results(folder / "out")
    return replace(stored, runs=list(stored.runs))


def runs_of(results, variant=None, seed=None, method="nmt"):
    """By default the runs of the matched cell, which is the one with back-translation."""
    return [
        run
        for run in results.runs
        if variant in (None, run.variant) and seed in (None, run.seed) and run.cell.backtranslation.method == method
    ]


def alter(results, run, **changes):
    """Put a changed run in the place of the one with its name."""
    index = [each.name for each in results.runs].index(run.name)
    results.runs[index] = replace(results.runs[index], **changes)


def set_bleu(runs, bleu, domains=("Finance", "Law", "all")):
    for run in runs:
        for domain in domains:
            run.evaluations["test"].scored.scores[domain]["bleu"] = bleu


def tokenise(results, domain):
    """Put a space before the full stops of a domain's held-out references."""
    texts = results.data.pairs[PAIR].domains[domain].texts
    for split in ("valid", "test"):
        references = [f"{line.removesuffix('.')} ." for line in texts[split].read(results.blobs)[1]]
        texts[split] = texts[split].model_copy(update={"target": results.blobs.write(as_bytes(references))})


def without_backtranslation_alone(results):
    """Make the two setups differ in back-translation only, so that its section compares them."""
    for run in runs_of(results, method="none"):
        matched = runs_of(results)[0].cell
        alter(results, run, cell=replace(run.cell, axes={**matched.axes, "backtranslation": "none"}))
    choices = results.setups[PAIR]
    for name, choice in choices.items():
        if choice.matched.backtranslation.method == "none":
            choices[name] = replace(choice, matched=runs_of(results, method="none")[0].cell)


def tables(blocks):
    return {block.name: block for block in blocks if isinstance(block, Table)}


def text_of(blocks):
    return " ".join(block.text for block in blocks if isinstance(block, Paragraph))


def answer_text(results):
    return text_of(answer.summary(results, tagbench.compare(results)))


def column(table, title):
    return [row[list(table.heading).index(title)] for row in table.rows]
