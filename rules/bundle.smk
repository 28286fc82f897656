rule bundle:
    input:
        levels=lambda w: expand(rules.make_levels.output, model=models_in(w), precision=w.precision),
        plans=lambda w: [] if w.lam == "static" else PLANS,
    output:
        multiext("results/bundles/{scope}/{name}/{device}/{runtime}/{precision}/{lam}/", *BUNDLE_FILES),
    log:
        "results/logs/bundle/{scope}/{name}/{device}/{runtime}/{precision}/{lam}.log",
    params:
        spec=lambda w: spec(
            "bundle",
            name=w.name,
            device_name=w.device,
            precision=w.precision,
            target={
                "runtime": w.runtime,
                "threads": DEVICES[w.device].threads[0],
                "provider": DEVICES[w.device].provider,
            },
        ),
    shell:
        command("bundle", "levels", "plans")
