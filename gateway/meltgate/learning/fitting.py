"""Two ways to fit a network to one scaled target: ours, and the papers' momentum descent."""

import numpy as np
from scipy.optimize import Bounds, minimize

from meltgate.learning.network import Array, Network


def fit_robust(
    rows: Array,
    target: Array,
    *,
    hidden: int,
    decay: float,
    rng: np.random.Generator,
    skip_decay: float | None = None,
    knee: float = 0.5,
    weights: Array | None = None,
    iterations: int = 200,
    signs: Array | None = None,
) -> Network:
    """Minimise the mean pseudo-Huber loss plus weight decay, by L-BFGS.

    The loss is quadratic in errors below `knee` and linear above, so false dips pull little.
    An input whose sign is 1 can only raise the output, and one whose sign is −1 only lower it.
    """
    inputs = rows.shape[1]
    share = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
    start = _initial(inputs, hidden, rng)
    penalty = np.zeros_like(start)
    decays = _unpack(penalty, inputs)
    decays.hidden_weights[:] = decays.output_weights[:] = decay
    decays.skip_weights[:] = decay if skip_decay is None else skip_decay
    # Single precision halves the time, and the noise in any plant's data dwarfs its error.
    narrow_rows = rows.astype(np.float32)

    def loss(flat: Array) -> tuple[float, Array]:
        network = _unpack(flat.astype(np.float32), inputs)
        active, error = _forward(network, narrow_rows, target)  # type: ignore[arg-type]
        root = np.sqrt(error**2 + knee**2)
        slope = (share * error / root).astype(np.float32)
        gradient = _backward(network, narrow_rows, active, slope)  # type: ignore[arg-type]
        return share @ root + penalty @ flat**2 / 2, gradient + penalty * flat

    bounds = _monotone(start, signs) if signs is not None and signs.any() else None
    options = {"maxiter": iterations}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return _unpack(best.x, inputs)


def _monotone(start: Array, signs: Array) -> Bounds:
    """tanh is odd, so output weights can stay positive. An input's weights then hold its sign."""
    held = np.zeros_like(start)
    network = _unpack(held, len(signs))
    network.hidden_weights[:] = network.skip_weights[:] = signs[:, None]
    network.output_weights[:] = 1
    start[held != 0] = (held * np.abs(start))[held != 0]
    return Bounds(np.where(held > 0, 0, -np.inf), np.where(held < 0, 0, np.inf))


def fit_momentum(
    rows: Array,
    target: Array,
    *,
    hidden: int,
    rate: float,
    momentum: float,
    rng: np.random.Generator,
    epochs: int = 1000,
    validation: tuple[Array, Array] | None = None,
    patience: int = 50,
) -> Network:
    """Back-propagation as published: Δw(t) = −rate · gradient + momentum · Δw(t−1).

    There is no linear path. With `validation` rows and targets, it stops after `patience` epochs
    with no gain on them. It returns the best network seen, so a rate that diverges does no harm.
    """
    inputs = rows.shape[1]
    flat = _initial(inputs, hidden, rng)
    network, change = _unpack(flat, inputs), np.zeros_like(flat)
    best, least, waited = flat.copy(), np.inf, 0
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(epochs):
            active, error = _forward(network, rows, target)
            judged = error if validation is None else _forward(network, *validation)[1]
            score = float(np.mean(judged**2))
            best, least, waited = (
                (flat.copy(), score, 0) if score < least else (best, least, waited + 1)
            )
            if not np.isfinite(score) or (validation is not None and waited > patience):
                break
            gradient = _backward(network, rows, active, error / len(rows))
            _unpack(gradient, inputs).skip_weights[:] = 0
            change = momentum * change - rate * gradient
            flat += change
    return _unpack(best, inputs)


def _forward(network: Network, rows: Array, target: Array) -> tuple[Array, Array]:
    active = network.hidden(rows)
    return active, network.output(rows, active)[:, 0] - target


def _backward(network: Network, rows: Array, active: Array, slope: Array) -> Array:
    """The gradient, in the order of `_unpack`, given the loss's slope at each row's output."""
    inner = (1 - active**2) * slope[:, None] * network.output_weights.T
    parts = (rows.T @ inner, inner.sum(axis=0), slope @ active, slope @ rows, slope.sum())
    return np.concatenate([np.ravel(part) for part in parts], dtype=np.float64)


def _initial(inputs: int, hidden: int, rng: np.random.Generator) -> Array:
    flat = np.zeros((inputs + 2) * hidden + inputs + 1)
    network = _unpack(flat, inputs)
    network.hidden_weights[:] = rng.normal(0, inputs**-0.5, (inputs, hidden))
    network.hidden_bias[:] = rng.normal(0, 0.3, hidden)
    network.output_weights[:] = rng.normal(0, 0.3 * hidden**-0.5, (hidden, 1))
    return flat


def _unpack(flat: Array, inputs: int) -> Network:
    """A network whose arrays are views of `flat`."""
    hidden = (len(flat) - inputs - 1) // (inputs + 2)
    w, b, v, s, c = np.split(flat, np.cumsum([inputs * hidden, hidden, hidden, inputs]))
    return Network(w.reshape(inputs, hidden), b, v[:, None], s[:, None], c)
