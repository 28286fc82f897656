def data_spec(script, dataset, **more):
    source = settings.datasets[dataset]
    libraries = ["opencv-python-headless"] if source.has_image_files else []
    return spec(
        script,
        source.outside_files,
        libraries,
        name=dataset,
        source=part(source, Source),
        seed=settings.seed,
        **more,
    )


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


rule survey:
    output:
        "results/datasets/{dataset}/survey/job.json",
    log:
        "results/logs/survey/{dataset}.log",
    threads: MOST_THREADS
    params:
        spec=lambda w: data_spec("survey", w.dataset),
    shell:
        command("survey")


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
        "results/models/{model}/geometry/job.json",
    log:
        "results/logs/find_geometry/{model}.log",
    priority: 3
    threads: MOST_THREADS
    params:
        spec=geometry_spec,
    shell:
        command("find_geometry", "survey", "exported")


rule prepare:
    input:
        survey=lambda w: rules.survey.output if photo_needs.has_photos(settings, w.dataset) else [],
        geometries=lambda w: expand(
            rules.find_geometry.output, model=photo_needs.deciding_models(settings, w.dataset)
        ),
    output:
        "results/datasets/{dataset}/data/job.json",
    log:
        "results/logs/prepare/{dataset}.log",
    threads: MOST_THREADS
    params:
        spec=lambda w: data_spec(
            "prepare", w.dataset, wanted=photo_needs.wanted_by_models(settings, w.dataset)
        ),
    shell:
        command("prepare", "survey", "geometries")


def data_of(w):
    return expand(rules.prepare.output, dataset=settings.models[w.model].dataset)


def dataset_of(w):
    return settings.datasets[settings.models[w.model].dataset]
