def models_in(w):
    if w.get("scope") == "models":
        return [w.name]
    return settings.models_of(w.get("dataset") or w.name)


def gathered_for(w):
    return [GATHERED.format(model=model, device=w.device) for model in models_in(w)]


PLANS = "results/{scope}/{name}/plans/{device}/{lam}/job.json"
OBJECTIVE = part(settings, Objective)


def search_of(w):
    search = {"evaluations": settings.search.evaluations, "seed": settings.seed}
    return {
        "name": w.name,
        "lam": float(w.lam),
        "precisions": sorted(settings.precisions),
        "objective": OBJECTIVE,
        **search,
    }


if settings.search.evaluate == "table":

    rule tune:
        input:
            gathered=gathered_for,
        output:
            PLANS,
        log:
            "results/logs/tune/{scope}/{name}/{device}/{lam}.log",
        params:
            spec=lambda w: spec("tune", **search_of(w)),
        shell:
            command("tune", "gathered")

else:

    rule tune_on_device:
        input:
            gathered=gathered_for,
        output:
            PLANS,
        log:
            "results/logs/tune/{scope}/{name}/{device}/{lam}.log",
        localrule: True
        threads: cores_held
        resources:
            **HELD,
        params:
            spec=lambda w: spec("tune_on_device", **search_of(w), **on_device(w)),
        shell:
            command("tune_on_device", "gathered")


rule measure:
    input:
        gathered=gathered_for,
        plans=PLANS,
    output:
        "results/{scope}/{name}/measured/{device}/{lam}/job.json",
    log:
        "results/logs/measure/{scope}/{name}/{device}/{lam}.log",
    localrule: True
    threads: cores_held
    resources:
        **HELD,
    params:
        spec=lambda w: spec("measure", **on_device(w)),
    shell:
        command("measure", "plans", "gathered")


rule recommend:
    input:
        gathered=gathered_for,
    output:
        "results/datasets/{dataset}/recommendation/{device}/job.json",
    log:
        "results/logs/recommend/{dataset}/{device}.log",
    params:
        spec=lambda w: spec(
            "recommend",
            reference=settings.reference_of(w.dataset),
            precisions=sorted(settings.precisions),
            objective=OBJECTIVE,
            promise=part(settings, Promise),
        ),
    shell:
        command("recommend", "gathered")


rule deploy:
    input:
        gathered=gathered_for,
        recommendation=rules.recommend.output,
    output:
        multiext("results/deploy/{dataset}/{device}/", *BUNDLE_FILES),
    log:
        "results/logs/deploy/{dataset}/{device}.log",
    localrule: True
    threads: cores_held
    resources:
        **HELD,
    params:
        spec=lambda w: spec("deploy", dataset=w.dataset, **on_device(w)),
    shell:
        command("deploy", "recommendation", "gathered")
