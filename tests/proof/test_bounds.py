import numpy as np
import pytest
from scipy.stats import binomtest

from offramp.proof.group_bound import group_loss_bound
from offramp.proof.intervals import loss_interval, top1_interval
from offramp.proof.paired_bound import loss_bound
from support.generated import evidence_of

POPULATION, PROOFS = 100_000, 100
SIZES = {
    "lognormal": lambda rng: np.ceil(rng.lognormal(1, 1, POPULATION)),
    "pareto": lambda rng: np.floor(1 + rng.pareto(2.5, POPULATION)),
    "geometric": lambda rng: rng.geometric(0.2, POPULATION),
    "bursts and rare videos": lambda rng: np.where(
        rng.random(POPULATION) < 0.004, 60, rng.integers(1, 4, POPULATION)
    ),
}


def bounds(sizes, lost, groups, rng):
    """Yield the bounds of simulated proofs, where each group is lost whole or not at all."""
    for _ in range(PROOFS):
        drawn = rng.integers(len(sizes), size=groups)
        numbers = np.repeat(np.arange(groups), sizes[drawn])
        evidence = evidence_of(numbers < 0, numbers)
        yield evidence.finding(lost[drawn][numbers]).bound


@pytest.mark.parametrize("kind", SIZES)
@pytest.mark.parametrize("budget", [0.01, 0.05])
def test_a_plan_that_loses_only_the_longest_videos_rarely_passes_over_budget(kind, budget):
    rng = np.random.default_rng(0)
    sizes = np.sort(SIZES[kind](rng).astype(int))[::-1]
    lost = sizes.cumsum() - sizes <= 1.02 * budget * sizes.sum()
    assert sizes[lost].sum() / sizes.sum() > budget
    assert np.mean([bound <= budget for bound in bounds(sizes, lost, 1000, rng)]) <= 0.1


def test_videos_so_rare_that_the_proof_often_has_none_are_known_from_the_other_splits():
    """One group in 1,000 is a lost video of 21 frames, which is 1.04% of images. The proof has a quarter."""
    rng, passed = np.random.default_rng(0), []
    for _ in range(2 * PROOFS):
        is_video = rng.random(4000) < 0.001
        sizes = np.where(is_video, 21, rng.integers(1, 4, 4000))
        numbers = np.repeat(np.arange(1000), sizes[:1000])
        evidences = (evidence_of(numbers < 0, numbers, largest) for largest in (1, sizes.max()))
        passed.append([evidence.finding(is_video[numbers]).bound <= 0.01 for evidence in evidences])
    from_proof_alone, from_all_splits = np.mean(passed, axis=0)
    assert from_all_splits <= 0.1 < from_proof_alone


def test_bursts_of_unequal_size_still_prove_a_plan_that_is_well_within_budget():
    rng = np.random.default_rng(0)
    sizes, lost = rng.integers(3, 8, POPULATION), rng.random(POPULATION) < 0.002
    assert np.mean([bound <= 0.01 for bound in bounds(sizes, lost, 1500, rng)]) >= 0.9


@pytest.mark.parametrize("size", [1, 20])
def test_equal_groups_prove_as_much_as_one_image_of_each(size):
    wrong, reference_wrong = (
        np.repeat(np.isin(np.arange(500), rows), size) for rows in (range(9), range(5, 12))
    )
    evidence = evidence_of(reference_wrong, np.repeat(np.arange(500), size))
    assert evidence.finding(wrong)[:2] == pytest.approx((2 / 500, loss_bound(5, 3, 500, 0.9)))


@pytest.mark.parametrize("lost", [0, 3, 40])
def test_the_group_bound_of_single_images_is_clopper_pearsons(lost):
    exact = binomtest(lost, 400, alternative="less").proportion_ci(0.9).high
    bound = group_loss_bound(1.0 * (np.arange(400) < lost), np.ones(400, int), 1, 0.9)
    assert bound == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("right", [0, 163, 200])
def test_the_interval_of_top1_is_the_exact_one(right):
    assert top1_interval(right / 200, 200) == pytest.approx(tuple(binomtest(right, 200).proportion_ci()))


def test_the_interval_of_a_loss_matches_the_normal_approximation():
    half = 1.96 * np.sqrt(0.05 / 20_000)
    assert loss_interval(0.03, 0.02, 20_000) == pytest.approx((0.01 - half, 0.01 + half), abs=1e-4)
