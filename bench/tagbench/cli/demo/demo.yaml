name: demo
note: >-
  This corpus is synthetic, and made so that tags must win: some words translate differently in each
  domain, and nothing else tells the domains apart. For real text, run the reference study:
  tagbench run opus --out runs/opus
pairs: [qaa-en, qab-en]
domains:
  Finance: Finance.{pair}
  Law: Law.{pair}
  Medicine: Medicine.{pair}
slice: {train: 1000, valid: 60, test: 150}
subwords: {method: bpe, size: 500}
variants: [clean, tagged]
model: {encoder_type: brnn, layers: 1, hidden_size: 64, word_vec_size: 64, dropout: 0.1}
train: {epochs: 4, batch_size: 32, optim: adam, param_init: 0.3}
grid:
  learning_rate: [0.005, 0.01]
  decay_start: [off, 3]
seeds: [1, 2, 3]
final_seeds: 5
