# Does the Transformer's recipe hold on text that it was not chosen on? Sized for two CPU cores and five minutes.
# The corpora are short sentences of KDE4, OpenSubtitles and TED2020, kept beside the checkout.
name: transformer
pairs: de-en
domains:
  KDE4: ../../shared/corpora/{pair}/KDE4.{pair}
  OpenSubtitles: ../../shared/corpora/{pair}/OpenSubtitles.{pair}
  TED2020: ../../shared/corpora/{pair}/TED2020.{pair}
slice: {train: 2000, valid: 150, test: 500, max_words: 18}
subwords: {size: 2000}
variants: clean
model: {encoder_type: transformer, layers: 2, hidden_size: 128, dropout: 0.1}
train: {epochs: 8}
grid:
  - {learning_rate: 0.004, decay_start: 6}    # The defaults, with a rate that suits this size.
  - share_embeddings: true                    # The recipe.
    share_decoder_embeddings: true
    adam_beta2: 0.98
    learning_rate: 0.002
    decay_method: linear
    warmup_share: 0.1
    tgt_word_vec_init: 0.15
seeds: [1, 2, 3]
probes: false
