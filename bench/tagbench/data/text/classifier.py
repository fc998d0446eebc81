"""Guessing a sentence's domain from its subwords."""

import numpy as np

from tagbench.data.text.vocabulary import Integers, Sequences

SMOOTHING = 0.1


def classify(training: Sequences, labels: Integers, vocabulary_size: int, sentences: Sequences) -> Integers:
    """The likeliest label of each sentence, by multinomial naive Bayes. No sentence may be empty."""
    counts = np.full((vocabulary_size, labels.max() + 1), SMOOTHING)
    np.add.at(counts, (training.ids, labels.repeat(training.lengths)), 1)
    evidence = np.add.reduceat(np.log(counts / counts.sum(0))[sentences.ids], sentences.starts)
    guesses: Integers = (evidence + np.log(np.bincount(labels))).argmax(1)
    return guesses
