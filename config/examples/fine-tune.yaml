# A pretrained MobileNet, fine-tuned on a folder of photos: photos/CLASS/.
datasets:
  photos: {path: photos}
models:
  mobilenet: {architecture: MobileNetV2, weights: imagenet}
max_accuracy_drop: 0.02
