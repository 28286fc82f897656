from offramp.config.device import runtime_file, runtime_name
from offramp.runtimes.table import BUILT_IN, runtime_of

# A job that measures holds its board. On the host itself it also holds every core, and on a cluster, where
# local jobs ignore cores, the whole of the `host` resource.
HOST_SHARES = 1000
BOARDS = {name: board_resource(device) for name, device in DEVICES.items()}
workflow.register_resource("host", HOST_SHARES)
for board in set(BOARDS.values()):
    workflow.register_resource(board, 1)
HELD = {board: lambda w, board=board: int(BOARDS[w.device] == board) for board in BOARDS.values()}
HELD["host"] = lambda w: 1 if DEVICES[w.device].ssh else HOST_SHARES
GATHERED = "results/models/{model}/gathered/{device}/job.json"


def cores_held(w):
    return 1 if DEVICES[w.device].ssh else 10_000


def on_device(w):
    return {"device_name": w.device, "device": DEVICES[w.device].model_dump(exclude={"runtimes"})}


def runtime_in(w):
    """Folders have only the NAME of a user's FILE.py:NAME."""
    return next(
        (given for given in DEVICES[w.device].runtimes if runtime_name(given) == w.runtime), w.runtime
    )


def graphs_for(w):
    return runtime_of(runtime_in(w)).graph_precision(w.precision)


def costs_of(w):
    return [
        rules.profile.output[0].format(**w, runtime=runtime_name(given), precision=precision)
        for given in DEVICES[w.device].runtimes
        for precision in PRECISIONS
        if precision in runtime_of(given).precisions
    ]


RUNTIME_NAMES = one_of(*BUILT_IN, *(runtime_name(given) for d in DEVICES.values() for given in d.runtimes))


rule profile:
    input:
        data=data_of,
        levels=lambda w: expand(rules.make_levels.output, model=w.model, precision=graphs_for(w)),
        scores=lambda w: expand(rules.score.output, model=w.model, precision=graphs_for(w)),
    output:
        "results/models/{model}/costs/{device}/{runtime}/{precision}/job.json",
    log:
        "results/logs/profile/{model}/{device}/{runtime}/{precision}.log",
    wildcard_constraints:
        runtime=RUNTIME_NAMES,
    localrule: True
    threads: cores_held
    resources:
        **HELD,
    params:
        spec=lambda w: spec(
            "profile_levels",
            [runtime_file(runtime_in(w))],
            runtime_packages(DEVICES[w.device], runtime_in(w)),
            model=w.model,
            runtime=runtime_in(w),
            precision=w.precision,
            **on_device(w),
        ),
    shell:
        command("profile_levels", "data", "levels", "scores")


rule gather:
    input:
        data=data_of,
        levels=expand(rules.make_levels.output, precision=PRECISIONS, allow_missing=True),
        scores=expand(rules.score.output, precision=PRECISIONS, allow_missing=True),
        costs=costs_of,
    output:
        GATHERED,
    log:
        "results/logs/gather/{model}/{device}.log",
    localrule: True
    params:
        spec=lambda w: spec("gather"),
    shell:
        command("gather", "data", "levels", "scores", "costs")
