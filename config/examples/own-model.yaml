# A model exported from PyTorch, and a folder of photos: photos/train/CLASS/ and photos/test/CLASS/.
datasets:
  photos: {path: photos, source_size: 256}
models:
  mine:
    file: mine.onnx
    preprocess: {crop: 224, divide: 255, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
max_accuracy_drop: 0.01
