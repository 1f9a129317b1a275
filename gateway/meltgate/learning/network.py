"""The one shape of network that meltgate trains and exports."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Network:
    """y = tanh(x W + b) V + x S + c: one hidden layer, beside a linear path.

    Rows of x should be scaled to about ±1 and y likewise, which keeps float32 exact enough.
    """

    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    skip_weights: Array
    output_bias: Array

    def hidden(self, rows: Array) -> Array:
        return np.tanh(rows @ self.hidden_weights + self.hidden_bias)

    def output(self, rows: Array, hidden: Array) -> Array:
        return hidden @ self.output_weights + rows @ self.skip_weights + self.output_bias

    def __call__(self, rows: Array) -> Array:
        return self.output(rows, self.hidden(rows))


def mean_of(networks: Sequence[Network]) -> Network:
    """An ensemble's mean, as one wider network."""
    return Network(
        np.hstack([n.hidden_weights for n in networks]),
        np.hstack([n.hidden_bias for n in networks]),
        np.vstack([n.output_weights for n in networks]) / len(networks),
        np.mean([n.skip_weights for n in networks], axis=0),
        np.mean([n.output_bias for n in networks], axis=0),
    )
