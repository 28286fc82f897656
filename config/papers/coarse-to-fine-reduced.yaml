# The four nets of the Coarse-to-Fine paper, narrower, with the fast recipe. Two cores take about an hour.
datasets:
  cifar10:
  cifar100:
  mnist:
models:
  net_a: {dataset: cifar10, architecture: c2f_a, width: 0.5, epochs: 8, scouts: none, published_top1: 0.898}
  net_b: &joint
    {dataset: cifar10, architecture: c2f_b, width: 0.375, epochs: 8, joint: true, heads: {kind: conv}, scouts: none}
  net_c: {dataset: mnist, architecture: c2f_c, width: 0.25, epochs: 2, joint: true, scouts: none}
  net_d: {<<: *joint, dataset: cifar100, architecture: c2f_d, width: 0.25, epochs: 5}
precisions: [fp32]
cost: latency
max_accuracy_drop: 0.005
