ONNX = "results/models/{model}/onnx/job.json"


def onnx_of(w):
    return rules.fine_tune.output if settings.models[w.model].is_tuned_as_onnx else ONNX


rule train:
    input:
        data=data_of,
    output:
        "results/models/{model}/trained/job.json",
    log:
        "results/logs/train/{model}.log",
    threads: MOST_THREADS
    params:
        spec=lambda w: spec(
            "train",
            settings.models[w.model].outside_files.values(),
            name=w.model,
            file=settings.models[w.model].file,
            preprocess=settings.models[w.model].preprocess,
            joint=settings.models[w.model].chosen_joint,
            training=part(settings.models[w.model], Training),
            augment=dataset_of(w).augment,
            seed=settings.seed,
        ),
    shell:
        command("train", "data")


rule fine_tune:
    input:
        data=data_of,
        model=ONNX,
    output:
        "results/models/{model}/tuned/job.json",
    log:
        "results/logs/fine_tune/{model}.log",
    threads: MOST_THREADS
    params:
        spec=lambda w: spec(
            "fine_tune",
            name=w.model,
            epochs=settings.models[w.model].epochs,
            batch_size=settings.models[w.model].schedule["batch_size"],
            augment=dataset_of(w).augment,
            seed=settings.seed,
        ),
    shell:
        command("fine_tune", "data", "model")


rule cache_features:
    input:
        data=data_of,
        model=onnx_of,
    output:
        "results/models/{model}/features/job.json",
    log:
        "results/logs/cache_features/{model}.log",
    # It takes every core, so it would otherwise wait for the longest scout.
    priority: 2
    threads: MOST_THREADS
    params:
        spec=lambda w: spec(
            "cache_features",
            name=w.model,
            exits=settings.models[w.model].chosen_exits,
            kind=settings.models[w.model].chosen_heads.kind,
            unless_few_photos=settings.models[w.model].has_optional_exits,
            augment=dataset_of(w).augment,
            effort=settings.effort,
            seed=settings.seed,
        ),
    shell:
        command("cache_features", "data", "model")


rule train_heads:
    input:
        data=data_of,
        features=rules.cache_features.output,
    output:
        "results/models/{model}/heads/job.json",
    log:
        "results/logs/train_heads/{model}.log",
    params:
        spec=lambda w: spec(
            "train_heads",
            name=w.model,
            heads=settings.models[w.model].chosen_heads,
            effort=settings.effort,
            seed=settings.seed,
        ),
    shell:
        command("train_heads", "data", "features")


rule cache_logits:
    input:
        data=data_of,
        model=onnx_of,
    output:
        "results/models/{model}/logits/job.json",
    log:
        "results/logs/cache_logits/{model}.log",
    priority: 2
    threads: MOST_THREADS
    params:
        spec=lambda w: spec("cache_logits", name=w.model),
    shell:
        command("cache_logits", "data", "model")


def shortlist_spec(w):
    scouts = settings.models[w.model].chosen_scouts
    return spec(
        "shortlist_scouts",
        [scouts.pretrained] if isinstance(scouts.pretrained, Path) else [],
        name=w.model,
        resolutions=scouts.resolutions,
        pretrained=scouts.pretrained,
        most=len(scouts.fine_tuned),
    )


rule shortlist_scouts:
    input:
        data=data_of,
        model=onnx_of,
    output:
        "results/models/{model}/shortlist/job.json",
    log:
        "results/logs/shortlist_scouts/{model}.log",
    priority: 2
    threads: MOST_THREADS
    params:
        spec=shortlist_spec,
    shell:
        command("shortlist_scouts", "data", "model")


rule tune_scout:
    input:
        data=data_of,
        shortlist=rules.shortlist_scouts.output,
        teacher=rules.cache_logits.output,
    output:
        "results/models/{model}/rungs/{rung}/job.json",
    log:
        "results/logs/tune_scout/{model}/{rung}.log",
    priority: 1
    params:
        spec=lambda w: spec(
            "tune_scout",
            name=w.model,
            rung=int(w.rung),
            steps=settings.models[w.model].scouts.steps,
            augment=dataset_of(w).augment,
            effort=settings.effort,
            seed=settings.seed,
        ),
    shell:
        command("tune_scout", "data", "shortlist", "teacher")


rule train_scout:
    input:
        data=data_of,
        teacher=rules.cache_logits.output,
    output:
        "results/models/{model}/scouts/{size}/job.json",
    log:
        "results/logs/train_scout/{model}/{size}.log",
    priority: 1
    params:
        spec=lambda w: spec(
            "train_scout",
            name=w.model,
            size=float(w.size),
            unless_few_photos=settings.models[w.model].has_optional_scouts,
            steps=settings.models[w.model].scouts.steps,
            augment=dataset_of(w).augment,
            effort=settings.effort,
            seed=settings.seed,
        ),
    shell:
        command("train_scout", "data", "teacher")
