"""Verdicts and intervals are calibrated on the real path: from translations, through scoring, to the headline table.

A simulated model copies each word of the reference with some probability, its accuracy, and otherwise writes a word
that no reference has. Its true BLEU follows from that accuracy. Many studies of such models are scored and reported,
and their headline tables are checked against the truth. Every limit on a count is a quantile of the binomial
distribution.
"""

import json
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from scipy.stats import binom

import tagbench
from report.stored_study import PAIR, column, load_stored_study, runs_of
from tagbench.common.lines import as_bytes
from tagbench.jobs.decode import Decoded
from tagbench.jobs.score import Score
from tagbench.jobs.spec import Context
from tagbench.report.sections.answer import headline
from tagbench.store.runs import Evaluation

LEVEL = 0.05  # What the report states: p under 0.05, and 95% intervals.
NEARLY_ALWAYS = 0.95
FALSE_ALARM = 0.001  # The chance that one check fails although the report keeps its claim exactly.

SEEDS = range(1, 6)
SENTENCES = 30  # In each domain's test set.
DOMAINS = ("Finance", "Law")
POOLED_ROW = "all domains"
ROWS = (*DOMAINS, POOLED_ROW)

# A sentence's accuracy is its variant's, plus two terms that are uniform between minus and plus these bounds.
SEED_NOISE = 0.04  # One for each run. Only the spread between seeds shows it.
SENTENCE_NOISE = 0.15  # One for each variant and sentence, shared by the seeds. Only the bootstrap shows it.
WEAK, STRONG = 0.55, 0.8  # Accuracies of variants, which give about 24 and 59 BLEU.


class Case(NamedTuple):
    """The true accuracy of each variant, and the number of studies that are simulated with them."""

    clean: float
    tagged: float
    studies: int


CASES = {"no effect": Case(WEAK, WEAK, 200), "helps": Case(WEAK, STRONG, 50), "hurts": Case(STRONG, WEAK, 50)}


class Row(NamedTuple):
    """What a row of the headline table says."""

    verdict: str
    low: float
    high: float


def true_bleu(accuracy):
    """A variant's BLEU on an endless test set, averaged over endless seeds.

    An n-gram matches if all its words were copied, so its precision is the mean nth power of the sentences' accuracies.
    Outputs are as long as their references, so there is no brevity penalty.
    """
    uniform = (np.arange(1000) + 0.5) / 500 - 1  # Evenly spaced between -1 and 1.
    accuracies = accuracy + SEED_NOISE * uniform[:, None] + SENTENCE_NOISE * uniform  # [seeds, sentences]
    precisions = [(accuracies**n).mean(axis=1) for n in (1, 2, 3, 4)]
    bleu_by_seed = 100 * np.prod(precisions, axis=0) ** (1 / 4)
    return bleu_by_seed.mean()


def enlarge_test_sets(results):
    """Make each domain's first training sentences its test set, and give the pooled references.

    They lose their punctuation, so that each of their words is one token to BLEU.
    """
    pooled = []
    for domain in DOMAINS:
        texts = results.data.pairs[PAIR].domains[domain].texts
        _, targets = texts["train"].read(results.blobs)
        references = [" ".join(re.findall(r"[A-Za-z0-9]+", line)) for line in targets[:SENTENCES]]
        target = results.blobs.write(as_bytes(references))
        extent = texts["test"].extent.model_copy(update={"sentences": SENTENCES})
        texts["test"] = texts["test"].model_copy(update={"target": target, "extent": extent, "own": True})
        pooled += references
    return pooled


def spoilt(references, accuracies, random):
    """Translations in which each word is the reference's with its sentence's accuracy, and is wrong otherwise."""
    translations = []
    for reference, accuracy in zip(references, accuracies, strict=True):
        words = [word if random.random() < accuracy else "WRONG" for word in reference.split()]
        translations.append(" ".join(words))
    return translations


def evaluated(translations, references, blobs):
    """The translations with their scores, from the real scoring job."""
    text = blobs.write(as_bytes(translations))
    job = Score(
        hypotheses=(text,),
        references=blobs.write(as_bytes(references)),
        language="en",
        metrics=("bleu",),
        domains=tuple((domain, SENTENCES) for domain in DOMAINS),
        near_repeats=(),
    )
    return Evaluation((Decoded(text=text, capped=0),), job.run(Context(blobs, None, None)))


def simulated_study(results, references, case, random):
    """The stored study with simulated runs in the place of its own."""
    runs = []
    for variant, accuracy in (("clean", case.clean), ("tagged", case.tagged)):
        (stored,) = runs_of(results, variant, seed=1)
        by_sentence = accuracy + random.uniform(-SENTENCE_NOISE, SENTENCE_NOISE, len(references))
        for seed in SEEDS:
            accuracies = by_sentence + random.uniform(-SEED_NOISE, SEED_NOISE)
            evaluation = evaluated(spoilt(references, accuracies, random), references, results.blobs)
            runs.append(replace(stored, name=f"{variant}-{seed}", seed=seed, evaluations={"test": evaluation}))
    return replace(results, runs=runs)


def headline_rows(results):
    """The headline table as a reader sees it, by domain."""
    table = headline(results, tagbench.compare(results))
    columns = [column(table, title) for title in ("Domain", "Verdict", "95% interval")]
    rows = {}
    for domain, verdict, interval in zip(*columns, strict=True):
        low, high = json.loads(interval.replace("+", ""))
        rows[domain] = Row(verdict, low, high)
    return rows


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """The headline table of each simulated study, by case."""
    results = load_stored_study(tmp_path_factory.mktemp("calibration"))
    references = enlarge_test_sets(results)
    random = np.random.RandomState(0)  # It draws the same in every NumPy version.
    by_case = {}
    for name, case in CASES.items():
        studies = (simulated_study(results, references, case, random) for _ in range(case.studies))
        by_case[name] = [headline_rows(study) for study in studies]
    return by_case


def at_most(trials, chance):
    """The count that an event of this chance exceeds only as a false alarm."""
    return binom.ppf(1 - FALSE_ALARM, trials, chance)


def at_least(trials, chance):
    """The count that an event of this chance falls short of only as a false alarm."""
    return binom.ppf(FALSE_ALARM, trials, chance)


def coverage(reports, cases, domain):
    """For each study of these cases, whether the domain's interval holds the true effect."""
    covered = []
    for name in cases:
        truth = true_bleu(CASES[name].tagged) - true_bleu(CASES[name].clean)
        covered += [report[domain].low <= truth <= report[domain].high for report in reports[name]]
    return covered


@pytest.mark.parametrize("question", [DOMAINS, (POOLED_ROW,)], ids=["any domain", "pooled"])
def test_without_an_effect_helps_and_hurts_are_no_more_frequent_than_the_level(reports, question):
    false_verdicts = 0
    for report in reports["no effect"]:
        verdicts = {report[domain].verdict for domain in question}
        assert "no verdict" not in verdicts
        if verdicts & {"helps", "hurts"}:
            false_verdicts += 1
    assert false_verdicts <= at_most(len(reports["no effect"]), LEVEL)


@pytest.mark.parametrize("domain", ROWS)
@pytest.mark.parametrize(("right", "opposite"), [("helps", "hurts"), ("hurts", "helps")])
def test_a_large_effect_nearly_always_gets_the_right_verdict(reports, domain, right, opposite):
    verdicts = [report[domain].verdict for report in reports[right]]
    assert verdicts.count(right) >= at_least(len(verdicts), NEARLY_ALWAYS)
    assert opposite not in verdicts


@pytest.mark.parametrize("domain", ROWS)
@pytest.mark.parametrize("cases", [["no effect"], ["helps", "hurts"]], ids=["no effect", "large effect"])
def test_the_interval_covers_the_true_effect_no_less_often_than_it_claims(reports, cases, domain):
    covered = coverage(reports, cases, domain)
    assert sum(covered) >= at_least(len(covered), 1 - LEVEL)


@pytest.mark.parametrize("domain", ROWS)
def test_the_interval_covers_the_true_effect_no_more_often_than_it_claims(reports, domain):
    covered = coverage(reports, CASES, domain)
    assert sum(covered) <= at_most(len(covered), 1 - LEVEL)
