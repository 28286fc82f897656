# Net A of the Coarse-to-Fine paper at half width, with the fast recipe. Two cores finish it in half an hour.
datasets:
  cifar10:
models:
  net_a: {architecture: c2f_a, width: 0.5, epochs: 8, scouts: none, published_top1: 0.898}
precisions: [fp32]
cost: latency
max_accuracy_drop: 0.005
