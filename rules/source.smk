def geometry_spec(w):
    model = settings.models[w.model]
    file = None if model.is_tensorflow else model.file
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
        preprocess=model.preprocess,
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
        exported=lambda w: rules.export_source.output if settings.models[w.model].is_tensorflow else [],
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
