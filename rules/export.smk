def if_trained(w, outputs):
    return outputs if settings.models[w.model].architecture else []


def if_exits(w, outputs):
    return [] if settings.models[w.model].exits == "none" else outputs


def file_of(w, is_keras):
    model = settings.models[w.model]
    return model.file if model.is_keras == is_keras else None


def scouts_of(w):
    return expand(rules.train_scout.output, model=w.model, size=settings.models[w.model].scout_sizes)


rule export_keras:
    input:
        data=data_of,
        trained=lambda w: if_trained(w, rules.train.output),
    output:
        "results/models/{model}/exported/job.json",
    log:
        "results/logs/export_keras/{model}.log",
    params:
        spec=lambda w: spec("export_keras", [file_of(w, True)], name=w.model, file=file_of(w, True)),
    shell:
        command("export_keras", "data", "trained")


rule import_model:
    input:
        data=data_of,
        exported=lambda w: rules.export_keras.output if settings.models[w.model].is_keras else [],
    output:
        ONNX,
    log:
        "results/logs/import_model/{model}.log",
    params:
        spec=lambda w: spec(
            "import_model",
            [file_of(w, False)],
            name=w.model,
            file=file_of(w, False),
            preprocess=settings.models[w.model].file and settings.models[w.model].preprocess,
            unseen=bool(settings.models[w.model].architecture) or dataset_of(w).unseen_by_model,
        ),
    shell:
        command("import_model", "data", "exported")


rule make_levels:
    input:
        data=data_of,
        model=ONNX,
        features=lambda w: if_exits(w, rules.cache_features.output),
        heads=lambda w: if_exits(w, rules.train_heads.output),
        scouts=scouts_of,
    output:
        "results/models/{model}/levels/{precision}/job.json",
    log:
        "results/logs/make_levels/{model}/{precision}.log",
    params:
        spec=lambda w: spec("make_levels", name=w.model, precision=w.precision),
    shell:
        command("make_levels", "data", "model", "features", "heads", "scouts")


rule score:
    input:
        data=data_of,
        levels=rules.make_levels.output,
    output:
        "results/models/{model}/scores/{precision}/job.json",
    log:
        "results/logs/score/{model}/{precision}.log",
    params:
        spec=lambda w: spec("score"),
    shell:
        command("score", "data", "levels")
