# The four nets of the Coarse-to-Fine paper, with its splits, recipe, heads and search. It needs a GPU.
datasets:
  cifar10: {split: paper}
  cifar100: {split: paper}
  mnist: {split: paper}
models:
  net_a: {dataset: cifar10, architecture: c2f_a, recipe: paper, scouts: none, published_top1: 0.898}
  net_b: {dataset: cifar10, architecture: c2f_b, recipe: paper, scouts: none, published_top1: 0.92}
  net_c: {dataset: mnist, architecture: c2f_c, recipe: paper, scouts: none}
  net_d: {dataset: cifar100, architecture: c2f_d, recipe: paper, scouts: none}
precisions: [fp32]
mixing: false
lambdas: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
search: {evaluations: 100}
effort: full
