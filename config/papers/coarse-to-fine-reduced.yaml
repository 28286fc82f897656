# The four nets of the Coarse-to-Fine paper, narrower, with the fast recipe.
# Each has a data set of its own, so that it is its own reference and its plans have only its own exits.
datasets:
  for_a: {name: cifar10}
  for_b: {name: cifar10}
  mnist:
  cifar100:
models:
  net_a: {dataset: for_a, architecture: c2f_a, width: 0.5, epochs: 8, heads: {kind: conv}, scouts: none}
  net_b: &joint
    {dataset: for_b, architecture: c2f_b, width: 0.5, epochs: 8, joint: true, heads: {kind: conv}, scouts: none}
  net_c: {dataset: mnist, architecture: c2f_c, width: 0.25, epochs: 2, joint: true, scouts: none}
  net_d: {<<: *joint, dataset: cifar100, architecture: c2f_d, width: 0.25, epochs: 5}
effort: full
precisions: [fp32]
cost: latency
lambdas: [0.5, 0.7, 0.9]
max_accuracy_drop: 0.005
