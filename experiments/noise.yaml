# Many seeds of a small model on real text, for noise.py: are two cells alike in their noise, and does a test keep its level?
# Sized for two CPU cores and ten minutes. The corpora are short sentences of three extracts, kept beside the checkout.
name: noise
pairs: de-en
domains:
  Tatoeba: ../../shared/corpora/{pair}/Tatoeba.{pair}
  OpenSubtitles: ../../shared/corpora/{pair}/OpenSubtitles.{pair}
  KDE4: ../../shared/corpora/{pair}/KDE4.{pair}
slice: {train: {Tatoeba: 3000, OpenSubtitles: 1500, KDE4: 1500}, valid: 200, test: 500, max_words: 8}
subwords: {size: 1500}
model: {layers: 1, hidden_size: 128, word_vec_size: 128, dropout: 0.2, share_embeddings: true, share_decoder_embeddings: true}
train: {epochs: 6, optim: adam, adam_beta2: 0.98, decay_method: linear, label_smoothing: 0.1, tgt_word_vec_init: 0.3}
grid:
  learning_rate: [0.008, 0.01]
seeds: [1, 2, 3, 4, 5, 6, 7, 8]
probes: false
