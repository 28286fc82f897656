ONNX = "results/models/{model}/onnx/job.json"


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


rule cache_features:
    input:
        data=data_of,
        model=ONNX,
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
        model=ONNX,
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


rule shrink:
    input:
        data=data_of,
        model=ONNX,
    output:
        "results/models/{model}/shrunk/job.json",
    log:
        "results/logs/shrink/{model}.log",
    params:
        spec=lambda w: spec("shrink", name=w.model, resolutions=settings.models[w.model].scouts.resolutions),
    shell:
        command("shrink", "data", "model")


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
            steps=settings.models[w.model].scouts.steps,
            augment=dataset_of(w).augment,
            effort=settings.effort,
            seed=settings.seed,
        ),
    shell:
        command("train_scout", "data", "teacher")
