def if_built(w):
    return rules.train.output if settings.models[w.model].is_built else []


def export_spec(w):
    model = settings.models[w.model]
    file = None if model.is_built else model.file
    function = model.function_file and model.architecture
    return spec("export_keras", [file, model.function_file], name=w.model, file=file, function=function)


def exported_by(w):
    model = settings.models[w.model]
    if model.is_tensorflow:
        return rules.export_keras.output
    return rules.export_source.output if model.is_converted else []


def import_spec(w):
    model, file = settings.models[w.model], onnx_file_of(w)
    return spec(
        "import_model",
        [file],
        name=w.model,
        file=file,
        preprocess=None if model.is_built or model.is_converted else model.preprocess,
        new_classifier=model.new_classifier or model.is_tuned_as_onnx,
        published_top1=None if model.is_trained else model.published_top1,
        unseen=model.is_new or dataset_of(w).unseen_by_model,
    )


rule export_keras:
    input:
        data=data_of,
        trained=if_built,
    output:
        "results/models/{model}/exported/job.json",
    log:
        "results/logs/export_keras/{model}.log",
    priority: 3
    params:
        spec=export_spec,
    shell:
        command("export_keras", "data", "trained")


rule import_model:
    input:
        data=data_of,
        exported=exported_by,
        trained=if_built,
        geometry=lambda w: rules.find_geometry.output if photo_needs.is_tried(settings, w.model) else [],
    output:
        ONNX,
    log:
        "results/logs/import_model/{model}.log",
    # Its checks come before anything trains.
    priority: 3
    threads: MOST_THREADS
    params:
        spec=import_spec,
    shell:
        command("import_model", "data", "exported", "trained", "geometry")
