"""What both methods make: networks with their scaling, judged on later heats, as a bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from meltgate.api import SIGNALS
from meltgate.bundles import Bundle, Card, Input, Target
from meltgate.learning import scores
from meltgate.learning.network import Array, Network
from meltgate.learning.tflite import Quantisation, export
from meltgate.tables import format_time
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, Z90, Quantity
from meltgate_plugins.flame.model import Details, Inputs, Output, View, network_name
from meltgate_plugins.flame.training.examples import DATED_AFTER_S, Example
from meltgate_plugins.flame.training.trials import Trial, calibrated, levels

Origin = Literal["plant", "simulated"]


@dataclass(frozen=True, eq=False)
class Fitted:
    details: Details
    networks: dict[str, Network]
    rows: Array
    """Some of the rows that they were fitted to."""

    def rows_of(self, example: Example) -> Array:
        axes = self.details.axes
        return np.hstack(
            [example.flame @ np.array(axes).T if axes else example.flame, example.process]
        )

    def predict(self, view: View, quantity: Quantity, rows: Array) -> Array:
        name = network_name(view, quantity)
        return self.details.outputs[name].values(self.networks[name](self._inputs(view, rows)))[
            :, 0
        ]

    def trials(self, examples: Sequence[Example]) -> dict[str, Trial]:
        """By the network's name."""
        rows = np.vstack([self.rows_of(e) for e in examples])
        heat = np.concatenate([np.full(len(e.frames), e.began) for e in examples])
        to_go_s = np.concatenate([e.to_go_s for e in examples])
        blown_s = np.concatenate([e.column("blown_s") for e in examples])
        found = {}
        for view in self.details.views:
            stage = levels(self.predict(view, CARBON, rows), CARBON)
            for quantity in QUANTITIES:
                measured = np.concatenate([e.labels[quantity.name] for e in examples])
                predicted = self.predict(view, quantity, rows)
                name = network_name(view, quantity)
                low, high = _interval(predicted, stage, self.details.outputs[name], quantity)
                trial = Trial(heat, measured, predicted, low, high, stage, blown_s, to_go_s)
                found[name] = trial.where(np.isfinite(measured + predicted))
        return found

    def calibrated(self, trials: dict[str, Trial]) -> "Fitted":
        outputs = dict(self.details.outputs)
        for view in self.details.views:
            for quantity in QUANTITIES:
                name = network_name(view, quantity)
                outputs[name] = calibrated(outputs[name], trials.get(name), quantity)
        return replace(self, details=self.details.model_copy(update={"outputs": outputs}))

    def bundle(
        self,
        examples: Sequence[Example],
        scored: dict[str, dict[str, dict[str, float]]],
        origin: Origin,
        quantisation: Quantisation = "residual",
    ) -> Bundle:
        """`scored` is by quantity, then by occasion."""
        files, targets = {}, []
        for quantity in QUANTITIES:
            errors = []
            for view in self.details.views:
                name, inputs = network_name(view, quantity), self._inputs(view, self.rows)
                files[name], error = export(
                    self.networks[name],
                    inputs[np.isfinite(inputs).all(axis=1)],
                    self.details.outputs[name].values,
                    quantity.unit,
                    quantisation,
                )
                errors.append(error)
            about = {"scores": scored[quantity.name], "quantisation_error": max(errors)}
            targets.append(Target(name=quantity.name, unit=quantity.unit, **about))
        card = Card(
            kind="flame",
            stage="bof",
            method="paper" if self.details.channels else "default",
            origin=origin,
            heats=len(examples),
            period=(_when(examples[0]), _when(examples[-1])),
            inputs=self._signals(),
            targets=tuple(targets),
            details=self.details.model_dump(mode="json"),
        )
        return Bundle.of(card, files)

    def _inputs(self, view: View, rows: Array) -> Array:
        return Inputs(self.details.columns).scaled(rows)[:, self.details.views[view]]

    def _signals(self) -> tuple[Input, ...]:
        used = [self.details.columns[k] for k in self.details.views.get(View.LEVEL2, ())]
        return tuple(
            Input(name=c.name, unit=SIGNALS[plain].unit, low=c.low, high=c.high, typical=c.centre)
            for c in used
            if (plain := c.name.removeprefix("planned_")) in SIGNALS
        )


class Outcome(NamedTuple):
    final: Fitted
    """Fitted to every heat."""
    judged: Fitted
    """Fitted, and its intervals calibrated, without the last heats."""
    held_out: Sequence[Example]
    trials: dict[str, Trial]
    """Of `judged` on those heats."""

    def scores(self, quantity: Quantity) -> dict[str, dict[str, float]]:
        """By view over the last three minutes; then for the best view, by period of the blow."""
        found, details = {}, self.judged.details
        for view in details.views:
            name = network_name(view, quantity)
            found[view.value] = self.trials[name].late().score(quantity)
        name = network_name(next(iter(details.views)), quantity)
        late = self.trials[name].late()
        found["naive"] = scores.score(late.measured, late.guesses(), quantity.unit)
        for period, trial in self.trials[name].periods().items():
            found[period] = trial.score(quantity)
        return found


def _interval(
    values: Array, stage: Array, output: Output, quantity: Quantity
) -> tuple[Array, Array]:
    """NaN until the output has been calibrated."""
    half = Z90 * np.interp(stage, output.stages, output.sds) if output.sds else np.nan
    if quantity.logarithmic:
        return values * np.exp(-half), values * np.exp(half)
    return values - half, values + half


def _when(example: Example) -> str:
    return format_time(example.began) if example.began > DATED_AFTER_S else example.heat
