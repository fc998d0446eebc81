"""The files of `outputs/`: each run's translations, for each held-out set and domain."""

from tagbench.common.lines import as_bytes
from tagbench.report.lookup import lines_with_pooled
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import languages


def output_name(run: Run, split: str, domain: str) -> str:
    """The name of a file of translations in the run's folder, such as `test.EMEA.en`."""
    _, target_language = languages(run.pair)
    return f"{split}.{domain}.{target_language}"


def hypotheses(run: Run, results: Results) -> dict[str, bytes]:
    """A run's detokenised translations, by file name."""
    data = results.data.pairs[run.pair]
    files = {}
    for split, evaluation in run.evaluations.items():
        translations = evaluation.lines(results.blobs)
        for domain, lines in lines_with_pooled(data, split).items():
            files[output_name(run, split, domain)] = as_bytes(translations[lines.start : lines.stop])
    return files


def output_files(results: Results) -> dict[str, bytes]:
    """Every run's translations, by their path in `outputs/`."""
    files = {}
    for run in results.runs:
        for name, text in hypotheses(run, results).items():
            files[f"{run.name}/{name}"] = text
    return files
