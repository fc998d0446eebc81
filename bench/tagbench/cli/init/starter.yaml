# A study: do domain tags help on these corpora? docs/study.md lists every key.
#
#   tagbench plan FILE                   what it would run, how long that takes, and how sure the answer will be
#   tagbench run FILE --out runs/mine    run it; the same command resumes, or takes up a change
$notes
pairs: [$pair]    # source-target. The other direction reads the same files.

# The key is the tag. A place is a Moses prefix, a file such as a .tmx, .tsv, .csv or .jsonl, or opus:NAME/VERSION.
# Paths start from this file. For a table that does not name its languages, write {train: FILE, columns: [en, de]}.
domains:
$domains

# Sentence pairs for each domain. No validation or test sentence occurs in any training data.
# A domain's own valid and test sets are taken whole.
slice:
  train: all    # All that the others leave. A number takes fewer.
  valid: $valid
  test: $test
  # Left unused, so that test can be raised by this much without training again. Leave it as it is when you do.
  reserve: $reserve

subwords: {method: bpe, size: $subwords}    # Or sentencepiece-bpe, unigram, wordpiece, whole.

# shuffled is the placebo: the same tags, dealt out at random. There are also suffix, feature, target, finetuned, single.
variants: [clean, tagged, shuffled]

$recipe
# Any option can be an axis. Each cell costs a run for every variant and seed, and validation chooses among the cells.
# grid:
#   learning_rate: [0.002, 0.004]

seeds: [1, 2, 3]     # For every cell.
final_seeds: auto    # The chosen cell gets more until its pooled interval is within ±0.5, up to 10 in all.
$keep_weights