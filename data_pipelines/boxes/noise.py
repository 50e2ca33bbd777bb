"""The random processes that the simulations use and NumPy lacks."""

import numpy as np


def smooth_noise(rng: np.random.Generator, times: np.ndarray, time_constant: float, *shape: int) -> np.ndarray:
    """Draws standard normal noise that is correlated over time (an Ornstein-Uhlenbeck process).

    Args:
        rng: the source of randomness.
        times: [T] in seconds. They need not be evenly spaced.
        time_constant: the seconds over which the correlation falls to 1/e.
        shape: the shape of the noise in one frame.

    Returns:
        float32 [T, *shape].
    """
    noise = rng.standard_normal((len(times), *shape), np.float32)
    correlations = np.exp(-np.abs(np.diff(times)) / time_constant)
    for frame, correlation in enumerate(correlations.tolist(), 1):
        noise[frame] = correlation * noise[frame - 1] + (1 - correlation**2) ** 0.5 * noise[frame]
    return noise


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Draws a number from `low` to `high` whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def integrate(rates: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Returns the integral over time of [T, ...] rates, which is 0 in the first frame."""
    intervals = np.diff(times, prepend=times[0])
    return np.cumsum(rates * intervals.reshape(-1, *[1] * (rates.ndim - 1)), axis=0)
