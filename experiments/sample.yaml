# Real text at a size that two CPU cores train in about an hour.
# The corpora are extracts of JRC-Acquis, Europarl and EMEA, kept beside the checkout.
name: sample
pairs: [de-en, cs-en]
domains:
  JRC-Acquis: ../../shared/corpora/{pair}/JRC-Acquis.{pair}
  Europarl: ../../shared/corpora/{pair}/Europarl.{pair}
  EMEA: ../../shared/corpora/{pair}/EMEA.{pair}
slice: {train: 3500, valid: 200, test: 400, max_words: 50}
subwords: {method: bpe, size: 4000}
variants: [clean, tagged]
model: {encoder_type: brnn, layers: 1, hidden_size: 256, word_vec_size: 256}
train: {epochs: 9, batch_size: 32, optim: adam}
grid:
  learning_rate: [0.002, 0.004]
  decay_start: [off, 8]
seeds: [1, 2]

# On a GPU, replace everything from `model` on with these:
#
# model: {encoder_type: brnn, layers: 2, hidden_size: 500, word_vec_size: 500}
# train: {epochs: 18, batch_size: 32}
# grid:
#   optim: [sgd, adam, adadelta]
#   learning_rate: [1, 0.1, 0.01, 0.001]
#   decay_start: [off, 5, 10]
# seeds: [1, 2, 3]
# final_seeds: 10
# search: halving
