# The six nets on four runtimes, narrow and briefly trained, on the sample of Fashion-MNIST in a checkout.
datasets:
  fashion: {path: config/data/fashion-sample.npz}
models:
  nin: &net {architecture: nin, width: 0.125, epochs: 2, exits: none}
  googlenet: {<<: *net, architecture: googlenet}
  resnet50: {<<: *net, architecture: ResNet50, width: 1, epochs: 1}
  mobilenet: {<<: *net, architecture: MobileNet, width: 0.25}
  squeezenet: {<<: *net, architecture: squeezenet, width: 0.25}
  simplenet: {<<: *net, architecture: simplenet}
runtimes: [onnxruntime, opencv, litert, openvino]
precisions: [fp32]
lambdas: []
report: {scenarios: {battery: [0.35, 0.05, 0.60]}}
