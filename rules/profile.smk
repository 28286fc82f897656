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


rule profile:
    input:
        data=data_of,
        levels=rules.make_levels.output,
        scores=rules.score.output,
    output:
        "results/models/{model}/costs/{device}/{runtime}/{precision}/job.json",
    log:
        "results/logs/profile/{model}/{device}/{runtime}/{precision}.log",
    localrule: True
    threads: cores_held
    resources:
        **HELD,
    params:
        spec=lambda w: spec(
            "profile_levels",
            [],
            runtime_packages(DEVICES[w.device], w.runtime),
            model=w.model,
            runtime=w.runtime,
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
        costs=lambda w: expand(
            rules.profile.output, runtime=DEVICES[w.device].runtimes, precision=PRECISIONS, **w
        ),
    output:
        GATHERED,
    log:
        "results/logs/gather/{model}/{device}.log",
    localrule: True
    params:
        spec=lambda w: spec("gather"),
    shell:
        command("gather", "data", "levels", "scores", "costs")
