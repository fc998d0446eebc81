# How should Korean be cut, as a source and as a target? Sized for two CPU cores and ten minutes.
# The corpora are Park, Hong and Cha's news and Tatoeba, kept beside the checkout. It needs the extra `korean`.
name: korean
pairs: [ko-en, en-ko]
domains:
  News: ../../shared/corpora/ko-en/ParkNews.ko-en
  Tatoeba: ../../shared/corpora/ko-en/Tatoeba.ko-en
slice: {train: {News: 1000, Tatoeba: 1800}, valid: 60, test: 150, max_words: 24}
subwords: {size: 1500}
model:
  layers: 1
  hidden_size: 128
  word_vec_size: 128
  input_feed: false
  dropout: 0.3
  share_decoder_embeddings: true
train:
  epochs: 6
  optim: adam
  adam_beta2: 0.98
  learning_rate: 0.006
  decay_method: linear
  label_smoothing: 0.1
  param_init: 0.25
  src_word_vec_init: 0.4    # The two scripts have hardly a token in common, so each side has its own embeddings.
  tgt_word_vec_init: 0.2
grid:
  - tokenizer: [default, kiwi, soynlp]
  - {tokenizer: kiwi, tokenizer.spacing: true, tokenizer.typos: true}   # Only a source is repaired.
seeds: [1, 2]
metric: chrf    # So little text gives hardly any BLEU.
probes: false
