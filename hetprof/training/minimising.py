"""Small smooth problems with bounds, as calibration and blending pose them."""

from collections.abc import Callable, Sequence

import numpy as np


def minimum(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    bounds: Sequence[tuple[float, float]],
    iterations: int = 1_000,
) -> np.ndarray:
    """Where `objective`, which gives its value and its gradient, is least."""
    from scipy.optimize import minimize  # slow to import, and prediction does without it

    return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": iterations}).x
