# LeNet-5 and a narrow AlexNet of the Conditional Deep Learning paper, each with and without integrated training.
datasets:
  mnist:
  cifar10:
models:
  lenet: &cdl
    {dataset: mnist, architecture: lenet5, epochs: 6, exits: blocks, heads: {conditional: true}, scouts: none}
  lenet_integrated: {<<: *cdl, joint: true}
  alexnet: &alexnet {<<: *cdl, dataset: cifar10, architecture: alexnet, width: 0.125, epochs: 3}
  alexnet_integrated: {<<: *alexnet, joint: true}
confidence: one_class
precisions: [fp32]
cost: latency
lambdas: [0.5, 0.7, 0.9]
