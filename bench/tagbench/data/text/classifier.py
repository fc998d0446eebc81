"""Guessing a sentence's domain from its subwords."""

import numpy as np

from tagbench.data.text.vocabulary import Integers, Sequences

SMOOTHING = 0.1  # Added to the count of every token under every label.


def classify(training: Sequences, labels: Integers, vocabulary_size: int, sentences: Sequences) -> Integers:
    """The likeliest label of each sentence, by multinomial naive Bayes. No sentence may be empty.

    `labels` has a number from 0 for each training sentence.
    """
    counts = np.full((vocabulary_size, labels.max() + 1), SMOOTHING)  # [tokens, labels]
    np.add.at(counts, (training.ids, labels.repeat(training.lengths)), 1)
    token_scores = np.log(counts / counts.sum(axis=0))  # The log probability of each token under each label.
    sentence_scores = np.add.reduceat(token_scores[sentences.ids], sentences.starts)  # [sentences, labels]
    priors = np.log(np.bincount(labels))
    guesses: Integers = (sentence_scores + priors).argmax(axis=1)
    return guesses
