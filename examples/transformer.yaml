# A character-level transformer. It learns a licence text that every Debian system has; for a text
# of your own, add `--set data.train.text=book.txt`. examples/generate.c samples from the result.
data:
  train: {text: /usr/share/common-licenses/GPL-3, window: 64, stride: 5}
  validation: 0.1
model:
  - embedding: {count: auto, out: 64}
  - learned_positions
  - residual: [layer_norm, attention: {heads: 4, causal: true}]
  - residual: [layer_norm, dense: {out: 256, activation: gelu_tanh}, dense: {out: 64}]
  - residual: [layer_norm, attention: {heads: 4, causal: true}]
  - residual: [layer_norm, dense: {out: 256, activation: gelu_tanh}, dense: {out: 64}]
  - layer_norm
  - dense: {out: auto}
loss: cross_entropy
optimizer:
  adam: {lr: 1e-2}
schedule: cosine
train: {epochs: 3, batch_size: 16, seed: 1}
output: runs/transformer
