# Trains two small nets on a sample of Fashion-MNIST, and compares them on two runtimes on this machine.
datasets:
  fashion:
    path: config/data/fashion-sample.npz
    augment: {shift: 0.04}
models:
  small: {architecture: c2f_a, width: 0.125, epochs: 4, scouts: none}
  large: {architecture: c2f_a, width: 0.375, epochs: 5, scouts: {sizes: [0.03]}}
devices:
  local:
    timing: {seconds: 0.05}
runtimes: [onnxruntime, opencv]
precisions: [fp32, int8]
lambdas: [0.5, 0.9]
max_accuracy_drop: 0.01
