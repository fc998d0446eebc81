# Do synthetic pairs help when parallel text is scarce, and must their maker be supervised?
# Sized for two CPU cores and up to half an hour.
# The text is WMT news, kept beside the checkout. It needs the extra `usmt`.
name: backtranslation
pairs: ru-en
domains:
  News:
    train: ../../shared/corpora/ru-en/WMT-News.ru-en
    monolingual: ../../shared/corpora/ru-en/mono/WMT-News   # .en is translated; usmt also learns from .ru
slice: {train: 4000, valid: 150, test: 400, max_words: 22}
subwords: {size: 2000}
variants: clean
backtranslation: {ratio: 1, tag: true}    # As many synthetic pairs as real ones, each with a tag that says so.
model:
  layers: 1
  hidden_size: 128
  word_vec_size: 128
  input_feed: false
  dropout: 0.3
  share_decoder_embeddings: true
train:
  epochs: 5
  optim: adam
  adam_beta2: 0.98
  learning_rate: 0.006
  decay_method: linear
  label_smoothing: 0.1
  param_init: 0.25
  src_word_vec_init: 0.4    # The two scripts have hardly a token in common, so each side has its own embeddings.
  tgt_word_vec_init: 0.2
grid:
  train_size: [1000, 4000]
  backtranslation: [none, nmt, usmt]
seeds: [1, 2, 3]
metric: chrf    # So little text gives hardly any BLEU.
probes: false
