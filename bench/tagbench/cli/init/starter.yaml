# A study: do domain tags help on these corpora? docs/study.md lists every key.
#
#   tagbench plan FILE                   what it would run, and about how long that takes
#   tagbench run FILE --out runs/mine    run it; the same command resumes, or takes up a change

pairs: [$pair]    # source-target. The other direction reads the same files.

# The key is the tag. A place is a Moses prefix, a file such as a .tmx, .tsv, .csv or .jsonl, or opus:NAME/VERSION.
# Paths start from this file. For a table that does not name its languages, write {train: FILE, columns: [en, de]}.
domains:
$domains

# Sentence pairs for each domain. No validation or test sentence occurs in any training data.
# A domain's own valid and test sets are taken whole.
slice:
  train: $train
  valid: $held_out
  test: $held_out

subwords: {method: bpe, size: $subwords}    # Or sentencepiece-bpe, unigram, wordpiece, whole.
variants: [clean, tagged]    # Also suffix, feature, target, shuffled, finetuned, single.

# OpenNMT-py's own option names. The size suits this much text.
model: {encoder_type: brnn, layers: $layers, hidden_size: $width, word_vec_size: $width}
train: {epochs: 12, batch_size: 32, optim: adam}

grid:    # Any option can be an axis.
  learning_rate: [0.001, 0.002]

seeds: [1, 2, 3]    # For every cell.
# final_seeds: 10   # The chosen cell gets this many in all: three rarely detect one BLEU point.
search: grid        # halving drops poor cells early; tpe samples from ranges.
