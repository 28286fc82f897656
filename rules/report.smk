MODELS = dict(sorted(settings.models.items()))
# Each model has plans of its own, and a data set with several also has plans across them.
SCOPES = [("models", name) for name in MODELS] + [
    ("datasets", name) for name in settings.used_datasets if len(settings.models_of(name)) > 1
]


rule report:
    input:
        deployed=expand(rules.deploy.output[0], dataset=settings.used_datasets, device=DEVICES),
        gathered=expand(GATHERED, model=MODELS, device=DEVICES),
        measured=[
            path
            for scope, name in SCOPES
            for path in expand(rules.measure.output, scope=scope, name=name, device=DEVICES, lam=LAMBDAS)
        ],
        histories=[
            *expand(rules.train.output, model=[name for name in MODELS if MODELS[name].is_built]),
            *expand(rules.fine_tune.output, model=[n for n in MODELS if MODELS[n].is_tuned_as_onnx]),
            *expand(rules.train_heads.output, model=[n for n in MODELS if MODELS[n].exits != "none"]),
            *(path for name in MODELS for path in scouts_of(name)),
        ],
        to_label=expand(rules.to_label.output[0], dataset=WITH_UNLABELLED),
    output:
        "results/report/job.json",
        "results/report.html",
        "results/summary.csv",
    log:
        "results/logs/report.log",
    params:
        spec=lambda w: spec(
            "report",
            dataset_of={name: model.dataset for name, model in MODELS.items()},
            published={name: m.published_top1 for name, m in MODELS.items() if m.published_top1},
            objective=OBJECTIVE,
            report=settings.report,
        ),
    shell:
        command("report", "deployed", "gathered", "measured", "histories", "to_label")
