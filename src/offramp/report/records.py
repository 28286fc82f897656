"""The stored records, with the keys that the report reads. They may have more."""

from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast, final

from pydantic import TypeAdapter

from offramp.proof.recommend import Status
from offramp.stored import read_json

Record = dict[str, Any]


def read_record[Kind](path: Path, kind: type[Kind]) -> Kind:
    """Check a file against `kind`, and return it with the keys that `kind` does not list."""
    record = read_json(path)
    TypeAdapter(kind).validate_python(record)
    return cast(Kind, record)


@final
class Measured(TypedDict):
    """A bundle's figures. `devices.figures.Figures` says what they mean."""

    latency_s: float
    latency_ci_s: float
    p95_s: float
    exit_latency_s: list[float | None]
    power_w: float
    idle_w: float
    energy_j: float
    edp: float
    memory_mb: float
    predicted_latency_s: NotRequired[float]
    # Costs that an earlier version measured lack these two.
    worst_s: NotRequired[float]
    anchor_s: NotRequired[float | None]


@final
class Skipped(TypedDict):
    skipped: str


class Conditions(TypedDict):
    """How the device was when a job measured it."""

    power_source: Literal["measured", "estimated"]
    power_covers: str
    clocks: list[dict[str, str]]
    threads: int
    disturbed_windows: NotRequired[int]
    emulator: NotRequired[str]
    steady_under: NotRequired[str]
    throttling_unwatched: NotRequired[str]


class Layer(TypedDict):
    layer: str
    kind: str
    energy_j: float


class Profile(TypedDict):
    """costs.json: one model's levels on one device, runtime and precision."""

    model: str
    device: str
    runtime: str
    runtime_version: str
    precision: str
    figures: dict[str, Measured]
    skipped: dict[str, str]
    scored_on_device: bool
    layers: NotRequired[list[Layer]]
    about: Conditions


class Searched(TypedDict):
    runtime: str
    precision: str
    plan: Record
    figures: Measured | Skipped
    objective: float
    trace: list[float]
    shared_plan: Record
    shared_objective: float


Search = TypedDict("Search", {"name": str, "lambda": float, "plans": list[Searched], "about": Conditions})
"""plans.json: the best plan for one λ in each runtime and precision."""


class Promised(TypedDict):
    max_accuracy_drop: float
    max_changed_answers: float | None
    bound_confidence: float
    limits: dict[str, float | None]


class Tested(TypedDict):
    """A plan on the proof images."""

    choice: Record
    loss: float
    bound: float
    changed: float
    changed_bound: float


class OnTest(TypedDict):
    """A bundle's own answers. With no labels, the reference's answers stand in for them."""

    top1: float
    top5: float
    changed: int
    lost: int
    gained: int


class Timed(TypedDict):
    choice: Record
    figures: Measured


class Trace(TypedDict):
    """A meter's readings in one window, as seconds and watts."""

    subject: str
    repeat: int
    seconds: float
    trim_s: float
    samples: list[tuple[float, float]]


class Unknown(TypedDict):
    """The confidence under which the bundle answers "unknown", and the share of proof images that are."""

    below: float
    share: float


class Deployment(TypedDict):
    """measurement.json: the recommendation, its proof, and what was timed in turns with it.

    `proof.recommend.Recommendation` says what the keys that it shares mean.
    """

    board: str
    """The device's name without its number of threads."""
    status: Status
    promise: Promised
    chosen: Tested
    reference: Record
    unproven: Tested | None
    sequence: list[Tested]
    proof_images: int
    unlabelled_proof_images: int
    answers: int
    labelled_only: bool
    to_label: Record | None
    validation_images: int
    expected_cost: float
    unknown: Unknown
    images_needed: int | None
    fallback_reason: str | None
    test: dict[str, OnTest]
    timed: list[Timed]
    peers: list[Record]
    about: Conditions
    traces: list[Trace]


class GainTest(TypedDict):
    level: str
    reaching: float
    going_on: float
    saved_macs: float
    spent_macs: float
    kept: bool


class History(TypedDict):
    """history.json: each net's figures by epoch."""

    curves: dict[str, list[dict[str, float]]]
    stages: NotRequired[list[GainTest]]
