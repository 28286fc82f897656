"""Profile the test net, as its rule would."""

from offramp.config.device import Device
from offramp.jobs.plans.profile_levels import profile
from offramp.runtimes.table import runtime_of
from offramp.stored import read_json
from support.projects import QUICK_TIMING

LEVELS = ["net/exit1", "net/exit2", "net"]


def profiled(net, folder, runtime, precision="fp32", scores=None, **device):
    for name in ("out", "scratch"):
        (folder / name).mkdir()
    settings, stored = (
        Device(**{"timing": QUICK_TIMING} | device),
        runtime_of(runtime).graph_precision(precision),
    )
    parts = net.data, net.levels[stored], scores or net.scores[stored]
    profile(folder / "out", folder / "scratch", *parts, "net", "board", settings, runtime, precision)
    return read_json(folder / "out/costs.json")
