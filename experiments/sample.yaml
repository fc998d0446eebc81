# Do domain tags help on real text? Sized for two CPU cores and about an hour.
# The corpora are extracts of JRC-Acquis, Europarl and EMEA, kept beside the checkout.
name: sample
pairs: [de-en, cs-en]
domains:
  JRC-Acquis: ../../shared/corpora/{pair}/JRC-Acquis.{pair}
  Europarl: ../../shared/corpora/{pair}/Europarl.{pair}
  EMEA: ../../shared/corpora/{pair}/EMEA.{pair}
slice: {train: 3500, valid: 200, test: 1000, max_words: 50}
subwords: {method: bpe, size: 4000}
variants: [clean, tagged, shuffled]
model:
  layers: 1
  hidden_size: 256
  word_vec_size: 256
  share_embeddings: true
  share_decoder_embeddings: true
  dropout: 0.25
train:
  epochs: 7
  optim: adam
  adam_beta2: 0.98
  learning_rate: 0.004
  decay_method: linear
  label_smoothing: 0.1
  tgt_word_vec_init: 0.3
seeds: [1, 2, 3]
final_seeds: auto
margin: 0.6
probes: false
