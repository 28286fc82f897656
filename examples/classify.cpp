// Classify raw frames with a bundle's cascade.onnx, using only ONNX Runtime's C++ library. README.md builds it.
//
// Each frame is the bytes of one RGB or grey image, row by row, of the size in manifest.json's input.shape.
// It prints class, confidence and level. The class is an index into the manifest's classes.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char** argv) try {
    const int threads = argc == 3 ? std::atoi(argv[2]) : 1;
    if (argc < 2 || argc > 3 || threads < 1) {
        std::fprintf(stderr, "usage: %s cascade.onnx [THREADS] < FRAMES\n", argv[0]);
        return 2;
    }
    // Recent releases report usage to their makers unless this is set.
    setenv("ORT_DISABLE_TELEMETRY", "1", 0);
    Ort::Env env(ORT_LOGGING_LEVEL_ERROR, "classify");
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(threads);
    Ort::Session session(env, argv[1], options);

    const std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
    std::vector<uint8_t> pixels(session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetElementCount());
    const auto cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    // The tensor is a view of `pixels`, so it is made once.
    const auto image = Ort::Value::CreateTensor(cpu, pixels.data(), pixels.size(), shape.data(), shape.size());
    const char* const inputs[] = {"image"};
    const char* const outputs[] = {"probabilities", "level"};

    while (const size_t count = std::fread(pixels.data(), 1, pixels.size(), stdin)) {
        if (count < pixels.size()) {
            std::fprintf(stderr, "The last frame has %zu of %zu bytes. Check the frames' size.\n", count, pixels.size());
            return 1;
        }
        const auto results = session.Run(Ort::RunOptions{}, inputs, &image, 1, outputs, 2);
        const float* first = results[0].GetTensorData<float>();
        const float* best = std::max_element(first, first + results[0].GetTensorTypeAndShapeInfo().GetElementCount());
        std::printf("%td\t%.4f\t%d\n", best - first, *best, static_cast<int>(*results[1].GetTensorData<int64_t>()));
        std::fflush(stdout);
    }
    return 0;
} catch (const Ort::Exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
