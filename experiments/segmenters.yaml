# Does the way that text is cut change the scores, or what tags do? Sized for two CPU cores and twenty minutes.
# The corpora are extracts of JRC-Acquis, Europarl and EMEA, kept beside the checkout. It needs the extra `wordpiece`.
name: segmenters
pairs: de-en
domains:
  JRC-Acquis: ../../shared/corpora/{pair}/JRC-Acquis.{pair}
  Europarl: ../../shared/corpora/{pair}/Europarl.{pair}
  EMEA: ../../shared/corpora/{pair}/EMEA.{pair}
slice: {train: {JRC-Acquis: 1200, Europarl: 2000, EMEA: 2000}, valid: 80, test: 150, max_words: 18}
subwords: {size: 2000}
tokenizer: {pattern: '\p{L}+|\p{N}'}   # For regex: runs of letters, and each digit by itself.
model:
  layers: 1
  hidden_size: 128
  word_vec_size: 128
  input_feed: false
  dropout: 0.2
  share_embeddings: true
  share_decoder_embeddings: true
train:
  epochs: 5
  optim: adam
  adam_beta2: 0.98
  learning_rate: 0.006
  decay_method: linear
  label_smoothing: 0.1
  param_init: 0.25
  tgt_word_vec_init: 0.3
grid:                                  # Each line is a question of its own, and the study is their union.
  - subwords: [bpe, sentencepiece-bpe, unigram, wordpiece, whole]
  - subwords.joint: false
  - subwords.sampling: 0.1             # BPE-dropout.
  - {subwords: unigram, subwords.sampling: 0.5}
  - tokenizer: [none, regex]
seeds: [1, 2]
probes: false
