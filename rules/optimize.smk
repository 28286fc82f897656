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


def answers_of(w):
    file = settings.datasets[w.dataset].answers
    return file if file and file.exists() else None


rule recommend:
    input:
        gathered=gathered_for,
    output:
        "results/datasets/{dataset}/recommendation/{device}/job.json",
    log:
        "results/logs/recommend/{dataset}/{device}.log",
    # It takes every core, so that no search for a λ starts and keeps deploy waiting.
    priority: 2
    threads: MOST_THREADS
    params:
        spec=lambda w: spec(
            "recommend",
            [answers_of(w)],
            answers=answers_of(w),
            reference=settings.reference_of(w.dataset),
            precisions=sorted(settings.precisions),
            objective=OBJECTIVE,
            promise=settings.promise_for(w.dataset),
        ),
    shell:
        command("recommend", "gathered")


rule to_label:
    input:
        data=rules.prepare.output,
        recommendations=expand(rules.recommend.output, device=DEVICES, allow_missing=True),
    output:
        "results/to_label/{dataset}/job.json",
        "results/to_label/{dataset}.csv",
        "results/to_label/{dataset}.html",
    log:
        "results/logs/to_label/{dataset}.log",
    priority: 1
    params:
        spec=lambda w: spec("to_label", [answers_of(w)], dataset=w.dataset, answers=answers_of(w)),
    shell:
        command("to_label", "data", "recommendations")


rule deploy:
    input:
        gathered=gathered_for,
        recommendation=rules.recommend.output,
    output:
        multiext("results/deploy/{dataset}/{device}/", *BUNDLE_FILES),
    log:
        "results/logs/deploy/{dataset}/{device}.log",
    priority: 2
    localrule: True
    threads: cores_held
    resources:
        **HELD,
    params:
        spec=lambda w: spec(
            "deploy",
            dataset=w.dataset,
            board=w.device if w.device in settings.devices else w.device.rpartition("-")[0],
            unknown_share=settings.unknown_share,
            **on_device(w),
        ),
    shell:
        command("deploy", "recommendation", "gathered")
