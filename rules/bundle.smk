def measured_forms(w):
    """The form of an INT8 graph is chosen when its costs are measured."""
    return [] if graphs_for(w) == "fp32" else expand(rules.profile.output, model=models_in(w), **w)


rule bundle:
    input:
        data=lambda w: expand(rules.prepare.output, dataset=settings.models[models_in(w)[0]].dataset),
        levels=lambda w: expand(rules.make_levels.output, model=models_in(w), precision=graphs_for(w)),
        costs=measured_forms,
        plans=lambda w: [] if w.lam == "static" else PLANS,
    output:
        multiext("results/bundles/{scope}/{name}/{device}/{runtime}/{precision}/{lam}/", *BUNDLE_FILES),
    log:
        "results/logs/bundle/{scope}/{name}/{device}/{runtime}/{precision}/{lam}.log",
    wildcard_constraints:
        runtime=RUNTIME_NAMES,
    params:
        spec=lambda w: spec(
            "bundle",
            [runtime_file(runtime_in(w))],
            name=w.name,
            device_name=w.device,
            precision=w.precision,
            target={
                "runtime": runtime_in(w),
                "threads": DEVICES[w.device].threads[0],
                "provider": DEVICES[w.device].provider,
            },
        ),
    shell:
        command("bundle", "data", "levels", "costs", "plans")
