# The nets of the Conditional Deep Learning paper, two of them also with integrated training. The AlexNets are
# narrow. resnet50.onnx is a ResNet-50 trained on ImageNet, exported at 64 pixels; only its last layer is fitted.
datasets:
  mnist:
  cifar10:
  tiny_imagenet: {path: tiny-imagenet-200}
models:
  lenet: &cdl
    {dataset: mnist, architecture: lenet5, epochs: 6, exits: blocks, heads: {conditional: true}, scouts: none}
  lenet_integrated: {<<: *cdl, joint: true}
  alexnet: &alexnet {<<: *cdl, dataset: cifar10, architecture: alexnet, width: 0.125, epochs: 3}
  alexnet_integrated: {<<: *alexnet, joint: true}
  alexnet_tiny: {<<: *alexnet, dataset: tiny_imagenet, width: 0.25, epochs: 2}
  resnet50_tiny:
    dataset: tiny_imagenet
    file: resnet50.onnx
    preprocess: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
    new_classifier: true
    heads: {conditional: true}
    scouts: none
confidence: one_class
precisions: [fp32]
cost: latency
lambdas: [0.5, 0.7, 0.9]
