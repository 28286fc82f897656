def if_exits(w, outputs):
    return [] if settings.models[w.model].exits == "none" else outputs


def scouts_of(name):
    scouts = settings.models[name].chosen_scouts
    from_scratch = expand(rules.train_scout.output, model=name, size=scouts.sizes)
    return from_scratch + expand(rules.tune_scout.output, model=name, rung=scouts.fine_tuned)


rule make_levels:
    input:
        data=data_of,
        model=onnx_of,
        features=lambda w: if_exits(w, rules.cache_features.output),
        heads=lambda w: if_exits(w, rules.train_heads.output),
        scouts=lambda w: scouts_of(w.model),
    output:
        "results/models/{model}/levels/{precision}/job.json",
    log:
        "results/logs/make_levels/{model}/{precision}.log",
    threads: MOST_THREADS
    params:
        spec=lambda w: spec("make_levels", name=w.model, precision=w.precision),
    shell:
        command("make_levels", "data", "model", "features", "heads", "scouts")


rule score:
    input:
        data=data_of,
        levels=rules.make_levels.output,
        in_float=lambda w: [] if w.precision == "fp32" else f"results/models/{w.model}/scores/fp32/job.json",
    output:
        "results/models/{model}/scores/{precision}/job.json",
    log:
        "results/logs/score/{model}/{precision}.log",
    threads: MOST_THREADS
    params:
        spec=lambda w: spec("score"),
    shell:
        command("score", "data", "levels", "in_float")
