"""GP-UCB on the unit cube, with BoTorch."""

import logging
import warnings
from collections.abc import Callable

import numpy as np
import torch
from botorch.acquisition import UpperConfidenceBound
from botorch.exceptions import ModelFittingError
from botorch.models import SingleTaskGP
from botorch.optim.fit import fit_gpytorch_mll_scipy
from gpytorch.mlls import ExactMarginalLogLikelihood
from linear_operator.utils.errors import NanError, NotPSDError
from numpy.typing import NDArray
from scipy.stats.qmc import LatinHypercube

RANDOM_STARTS = 5
REFIT_EVERY = 5
CANDIDATES = 512
log = logging.getLogger(__name__)


def minimise(
    function: Callable[[NDArray[np.float64]], float], dimensions: int, evaluations: int, seed: int
) -> None:
    """Call a positive `function` where it is likely to be lowest. If the GP fails, stop early."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    tried = list(LatinHypercube(dimensions, rng=rng).random(RANDOM_STARTS))
    values = [function(x) for x in tried]
    fitted: dict[str, torch.Tensor] = {}
    for step in range(evaluations - RANDOM_STARTS):
        candidates = _candidates(np.array(tried)[np.argsort(values)[:RANDOM_STARTS]], rng)
        candidates = candidates[np.abs(candidates[:, None] - tried).max(axis=2).min(axis=1) > 1e-4]
        try:
            with warnings.catch_warnings(action="ignore"):
                model = _model(np.array(tried), np.array(values), fitted, refit=step % REFIT_EVERY == 0)
                # Explore at first, and close in as the evaluations run out.
                beta = 9 * (1 - len(tried) / evaluations)
                with torch.no_grad():
                    promise = UpperConfidenceBound(model, beta)(torch.from_numpy(candidates)[:, None])
        except (ModelFittingError, NanError, NotPSDError, torch.linalg.LinAlgError) as error:
            log.warning(
                "The GP failed after %d evaluations (%s). The best plan so far stands.", len(tried), error
            )
            return
        tried.append(candidates[int(promise.argmax())])
        values.append(function(tried[-1]))


def _model(
    tried: NDArray[np.float64], values: NDArray[np.float64], fitted: dict[str, torch.Tensor], refit: bool
) -> SingleTaskGP:
    # The logarithm spends the GP's resolution near the best value, and not on plans that are far worse.
    excess = values - values.min()
    warped = -np.log(excess + np.median(excess) + 1e-9)
    model = SingleTaskGP(torch.from_numpy(tried), torch.from_numpy(warped)[:, None])
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.copy_(fitted.get(name, parameter))
    if refit:
        fit_gpytorch_mll_scipy(ExactMarginalLogLikelihood(model.likelihood, model), options={"maxiter": 15})
        fitted.update({name: parameter.detach() for name, parameter in model.named_parameters()})
    return model.eval()


def _candidates(best: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """Half lie anywhere and half near the best points. Clipping puts some on the cube's faces."""
    shape = (CANDIDATES // 2, best.shape[1])
    near = rng.choice(best, shape[0]) + rng.normal(size=shape) * 10 ** rng.uniform(-2.3, -0.5, (shape[0], 1))
    return np.clip(np.concatenate([rng.uniform(-0.05, 1.05, shape), near]), 0, 1)
