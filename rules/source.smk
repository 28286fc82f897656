def onnx_file_of(w):
    model = settings.models[w.model]
    return model.file if model.kind == "onnx_file" else None


def converted_of(w):
    return [] if onnx_file_of(w) else rules.export_source.output


def geometry_spec(w):
    model, file = settings.models[w.model], onnx_file_of(w)
    return spec(
        "find_geometry",
        [file],
        ["opencv-python-headless"],
        name=w.model,
        file=file,
        preprocess=model.preprocess,
        new_classifier=model.new_classifier,
        fine_tuned=model.is_trained,
    )


def source_spec(w):
    model = settings.models[w.model]
    return spec(
        "export_source",
        model.outside_files.values(),
        name=w.model,
        file=model.file,
        weights=model.weights_file,
        stated=model.preprocess.model_dump(exclude_unset=True),
        training={} if model.file else part(model, Training),
    )


rule export_source:
    output:
        "results/models/{model}/source/job.json",
    log:
        "results/logs/export_source/{model}.log",
    priority: 3
    params:
        spec=source_spec,
    shell:
        command("export_source")


rule find_geometry:
    input:
        survey=lambda w: expand(rules.survey.output, dataset=settings.models[w.model].dataset),
        exported=converted_of,
    output:
        GEOMETRY,
    log:
        "results/logs/find_geometry/{model}.log",
    priority: 3
    threads: MOST_THREADS
    params:
        spec=geometry_spec,
    shell:
        command("find_geometry", "survey", "exported")


rule find_classes:
    input:
        exported=converted_of,
    output:
        "results/models/{model}/classes/job.json",
    log:
        "results/logs/find_classes/{model}.log",
    priority: 3
    params:
        spec=lambda w: spec(
            "find_classes",
            [onnx_file_of(w)],
            name=w.model,
            file=onnx_file_of(w),
            listed=settings.models[w.model].preprocess.classes,
        ),
    shell:
        command("find_classes", "exported")
