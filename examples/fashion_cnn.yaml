# A convolutional classifier for Fashion-MNIST, from where Debian's dataset-fashion-mnist puts it.
data:
  train:
    x: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
    y: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  test:
    x: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
    y: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
  divide_by: 255
model:
  - reshape: {shape: [28, 28, 1]}
  - conv: {out: 32, kernel: 3, padding: 1}
  - batch_norm: {activation: relu}
  - max_pool: {kernel: 2}
  - conv: {out: 64, kernel: 3, padding: 1}
  - batch_norm: {activation: relu}
  - max_pool: {kernel: 2}
  - flatten
  - dropout: {rate: 0.25}
  - dense: {out: 128, activation: relu}
  - dense: {out: 10}
loss: cross_entropy
optimizer:
  adam: {lr: 2e-3}
schedule: cosine
train: {epochs: 8, batch_size: 128, seed: 1}
output: runs/fashion_cnn
