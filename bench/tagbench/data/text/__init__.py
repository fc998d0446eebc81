"""From sentences to token ids and back: subwords, tags and vocabularies."""
