rule prepare:
    output:
        "results/datasets/{dataset}/data/job.json",
    log:
        "results/logs/prepare/{dataset}.log",
    threads: MOST_THREADS
    params:
        spec=lambda w: spec(
            "prepare",
            settings.datasets[w.dataset].outside_files,
            ["opencv-python-headless"] if settings.datasets[w.dataset].has_image_files else [],
            name=w.dataset,
            source=part(settings.datasets[w.dataset], Source),
            seed=settings.seed,
        ),
    shell:
        command("prepare")


def data_of(w):
    return expand(rules.prepare.output, dataset=settings.models[w.model].dataset)


def dataset_of(w):
    return settings.datasets[settings.models[w.model].dataset]
