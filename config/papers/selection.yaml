# The six nets of the model and framework selection paper, trained on ImageNet. It needs a GPU, and days.
datasets:
  imagenet: {path: imagenet/train, held_out: imagenet/val, source_size: 256}
models:
  nin: &net {architecture: nin, epochs: 60, preprocess: {crop: 224}, exits: none}
  googlenet: {<<: *net, architecture: googlenet}
  resnet50: {<<: *net, architecture: ResNet50}
  mobilenet: {<<: *net, architecture: MobileNet}
  squeezenet: {<<: *net, architecture: squeezenet, preprocess: {crop: 227}}
  simplenet: {<<: *net, architecture: simplenet, preprocess: {crop: 227}}
runtimes: [onnxruntime, opencv, litert, openvino]
precisions: [fp32]
lambdas: []
report: {accuracy: top5, scenarios: {battery: [0.35, 0.05, 0.60]}}
