"""Preparing a study's data: from its corpora to slices, subwords and the token ids that jobs read."""
