# The reference grid on real text, meant for about eight minutes on one H100. That time is unmeasured: see docs/gpu.md.
# The corpora are extracts of JRC-Acquis, Europarl and EMEA, kept beside the checkout.
name: gpu
pairs: [de-en]
domains:
  JRC-Acquis: ../../shared/corpora/{pair}/JRC-Acquis.{pair}
  Europarl: ../../shared/corpora/{pair}/Europarl.{pair}
  EMEA: ../../shared/corpora/{pair}/EMEA.{pair}
slice: {train: 3500, valid: 200, test: 400, max_words: 50}
subwords: {method: bpe, size: 4000}
variants: [clean, tagged]
model: {encoder_type: brnn, layers: 1, hidden_size: 256, word_vec_size: 256}
train: {epochs: 12, batch_size: 32}
grid:
  optim: [sgd, adam, adadelta]
  learning_rate: [1, 0.1, 0.01, 0.001]
  decay_start: [off, 5, 10]
seeds: [1]
final_seeds: 5
search: halving
