GEOMETRY = "results/models/{model}/geometry/job.json"


def data_spec(script, dataset, **more):
    source = settings.datasets[dataset]
    libraries = ["opencv-python-headless"] if source.has_image_files or source.unlabelled else []
    return spec(
        script,
        source.outside_files,
        libraries,
        name=dataset,
        source=part(source, Source),
        seed=settings.seed,
        **more,
    )


def classes_of(w):
    model = settings.reference_of(w.dataset) or settings.models_of(w.dataset)[0]
    return [] if settings.datasets[w.dataset].has_labels else f"results/models/{model}/classes/job.json"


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


rule prepare:
    input:
        survey=lambda w: rules.survey.output if photo_needs.has_photos(settings, w.dataset) else [],
        geometries=lambda w: expand(GEOMETRY, model=photo_needs.deciding_models(settings, w.dataset)),
        classes=classes_of,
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
        command("prepare", "survey", "geometries", "classes")


def data_of(w):
    return expand(rules.prepare.output, dataset=settings.models[w.model].dataset)


def dataset_of(w):
    return settings.datasets[settings.models[w.model].dataset]
