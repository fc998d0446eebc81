# Does the model that reads the tags change what they do? Sized for two CPU cores and under half an hour.
# The corpora are extracts of JRC-Acquis, Europarl and EMEA, kept beside the checkout.
name: architectures
pairs: de-en
domains:
  JRC-Acquis: ../../shared/corpora/{pair}/JRC-Acquis.{pair}
  Europarl: ../../shared/corpora/{pair}/Europarl.{pair}
  EMEA: ../../shared/corpora/{pair}/EMEA.{pair}
slice: {train: {JRC-Acquis: 1200, Europarl: 2000, EMEA: 2000}, valid: 80, test: 150, max_words: 18}
subwords: {size: 2000}
model:
  layers: 1
  hidden_size: 128
  word_vec_size: 128
  dropout: 0.2
  share_embeddings: true
  share_decoder_embeddings: true
train:
  epochs: 8
  optim: adam
  adam_beta2: 0.98
  learning_rate: 0.006
  decay_method: linear
  label_smoothing: 0.1
  param_init: 0.25
  tgt_word_vec_init: 0.3
grid:
  - beam_size: [5, 1]         # A BiLSTM with attention and input feeding, by beam and by greedy search.
  - input_feed: false
  - global_attention: none
  - encoder_type: rnn         # One direction.
  - rnn_type: GRU
  - {encoder_type: transformer, layers: 2, dropout: 0.1, learning_rate: 0.004}
seeds: [1, 2]
