# The four nets of the Conditional Deep Learning paper, and two with integrated training. It needs a GPU.
datasets:
  mnist:
  cifar10:
  tiny_imagenet: {path: tiny-imagenet-200}
models:
  lenet: &cdl {dataset: mnist, architecture: lenet5, exits: blocks, heads: {conditional: true}, scouts: none}
  lenet_integrated: {<<: *cdl, joint: true}
  alexnet: &alexnet {<<: *cdl, dataset: cifar10, architecture: alexnet, epochs: 60, exits: auto}
  alexnet_integrated: {<<: *alexnet, joint: true}
  alexnet_tiny: {<<: *alexnet, dataset: tiny_imagenet}
  resnet50_tiny: {<<: *alexnet, dataset: tiny_imagenet, architecture: ResNet50}
confidence: one_class
precisions: [fp32]
cost: latency
effort: full
