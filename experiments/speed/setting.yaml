# The study that the benchmarks start from. Stock OpenNMT-py can train every cell of it, so the two can be timed alike.
name: sample
pairs: [de-en, cs-en]
domains:
  JRC-Acquis: ../../../shared/corpora/{pair}/JRC-Acquis.{pair}
  Europarl: ../../../shared/corpora/{pair}/Europarl.{pair}
  EMEA: ../../../shared/corpora/{pair}/EMEA.{pair}
slice: {train: 3500, valid: 200, test: 400, max_words: 50}
subwords: {method: bpe, size: 4000}
variants: [clean, tagged]
model: {encoder_type: brnn, layers: 1, hidden_size: 256, word_vec_size: 256}
train: {epochs: 9, batch_size: 32, optim: adam}
grid:
  learning_rate: [0.002, 0.004]
  decay_start: [off, 8]
seeds: [1, 2]
