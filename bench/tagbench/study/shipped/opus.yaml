# The reference study: do domain tags help a BiLSTM in finance, law and medicine?
#
#   tagbench plan opus                   what it would run
#   tagbench run opus --out runs/opus    run it; the same command resumes
#
# It is meant for GPUs. docs/study.md lists every key.

name: opus                # Of the report, and of the MLflow experiment.
pairs: [de-en, cs-en]     # source-target: one related and one distant pair. en-de reads the same files.

domains:                  # The key is the tag: @ECB@.
  ECB: opus:ECB/v1        # Downloaded once, into your cache.
  Europarl: opus:Europarl/v7
  EMEA: opus:EMEA/v3
  # Your own text: a Moses prefix, .zip, .tmx or .tsv, relative to this file.
  # News: corpora/{pair}/News.{pair}

# Sentence pairs for each domain. No validation or test sentence occurs in any training data.
slice: {train: 23000, valid: 1000, test: 1000}

# Byte-pair merges, learnt on both sides of the training slice. Tags are added afterwards, so they stay whole.
subwords: {method: bpe, size: 32000}

# Each variant is compared with clean, on the same batches and from the same initial weights.
variants: [clean, tagged]

# OpenNMT-py's own option names.
model:
  encoder_type: brnn      # A bidirectional LSTM.
  layers: 2
  hidden_size: 1000
  word_vec_size: 500
  global_attention: general
  input_feed: true
  dropout: 0.3

train:
  epochs: 18              # A run is scored at its best validation epoch.
  batch_size: 32          # Sentences.
  max_grad_norm: 5
  learning_rate_decay: 0.5  # Once decay has begun, the rate is multiplied by this...
  decay_epochs: 1           # ...after every so many epochs.

# Any model or train option can be an axis, and a list of grids is their union. These make 36 cells.
grid:
  optim: [sgd, adam, adadelta]
  learning_rate: [1, 0.1, 0.01, 0.001]
  decay_start: [off, 5, 10]   # After this epoch. Until then the three cells share one model.

seeds: [1, 2, 3]          # For every cell.
final_seeds: 10           # The chosen cell gets this many in all: three rarely detect one BLEU point.

search: grid              # halving drops poor cells early; tpe samples from ranges.

keep_weights: chosen      # A cell's weights go once it cannot be chosen. With all, they take over 130 GB.
