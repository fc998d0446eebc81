"""Preparing the probes: the test sentences with each domain's tag, with a classifier's guess, and with no tag."""

from collections.abc import Sequence

import numpy as np

from tagbench.common.lines import as_bytes
from tagbench.data.encoding import NO_TAG, PREDICTED, Probes
from tagbench.data.segmented import SOURCE, TARGET, SegmentedText
from tagbench.data.text.classifier import classify
from tagbench.data.text.vocabulary import Sequences
from tagbench.data.token_ids import IdWriter
from tagbench.study.variants import BASELINE, VARIANTS, Tags, tag


def write_probes(train: SegmentedText, test: SegmentedText, variants: Sequence[str], writer: IdWriter) -> Probes:
    """Store each probe for each variant that is told the domain. `test` includes the unseen domains."""
    domains = list(dict.fromkeys(train.domains))
    guesses = _guess_domains(train, test, domains, writer.vocabulary.source)
    tags_by_probe: dict[str, Tags] = {tag(domain): [tag(domain)] * len(test) for domain in domains}
    tags_by_probe[PREDICTED] = [tag(guess) for guess in guesses]
    tags_by_probe[NO_TAG] = [None] * len(test)

    sources = {}
    for name in variants:
        variant = VARIANTS[name]
        if variant.knows_domain:
            sources[name] = {probe: writer.source(variant, test, tags, "test") for probe, tags in tags_by_probe.items()}
    has_unseen_domains = not set(test.domains) <= set(domains)
    if has_unseen_domains:  # The baseline's scores on them come from this probe.
        sources[BASELINE] = {NO_TAG: writer.untagged_source(None, test, "test")}

    counts = {domain: dict.fromkeys(domains, 0) for domain in dict.fromkeys(test.domains)}
    for domain, guess in zip(test.domains, guesses, strict=True):
        counts[domain][guess] += 1
    references = writer.blobs.write(as_bytes(test.sentences[TARGET]))
    return Probes(sources=sources, references=references, guesses=counts)


def _guess_domains(train: SegmentedText, test: SegmentedText, domains: list[str], tokens: Sequence[str]) -> list[str]:
    """For each test sentence, the domain that a classifier of the training sources finds likeliest."""
    labels = np.array([domains.index(domain) for domain in train.domains])
    training_ids = Sequences.encode(train.tokens[SOURCE], tokens)
    test_ids = Sequences.encode(test.tokens[SOURCE], tokens)
    return [domains[label] for label in classify(training_ids, labels, len(tokens), test_ids)]
