"""A predictor that serves whatever a test's source tells it to."""

from meltgate.api import (
    GOOD,
    Argument,
    Cause,
    Estimate,
    Method,
    Output,
    Predictor,
    Shape,
    UserError,
    bad,
    uncertain,
)

VERDICTS = {
    "good": GOOD,
    "uncertain": uncertain(Cause.DRIFT, "it drifts"),
    "bad": bad(Cause.BAD_INPUT, "it is broken"),
}


class Puppet(Predictor):
    outputs = (
        Output("LF1.Value", "=Energy <&>", "kWh", (0, 2000), lifetime_s=60),
        Output("LF1.Huge", "Energy, to the power of 20", lifetime_s=60),
        Output("LF1.Alarm", "Something is amiss", shape=Shape.ALARM, lifetime_s=60),
    )
    methods = (
        Method(
            "LF1.Divide",
            "The energy, in equal parts",
            (Argument("Parts", "number", "How many"),),
            (Argument("Shares", "number", "kWh", array=True), Argument("Heat", "text", "Its id")),
        ),
    )

    def __init__(self, settings, site):
        pass

    def update(self, step):
        stay = step.stations["LF1"].stay
        if stay is None:
            return
        told = {signal: tag.value for signal, tag in step.stations["LF1"].tags.items()}
        verdict, energy = VERDICTS[told["quality_on"]], float(told["energy_kwh"])
        yield Estimate("LF1.Value", stay.heat, step.now, energy, energy - 1, energy + 1, verdict)
        yield Estimate("LF1.Huge", stay.heat, step.now, energy**20)
        message = told["alarm_on"]
        if message != "no" and not verdict.bad:
            verdict = verdict._replace(reason=message)
        yield Estimate("LF1.Alarm", "", step.now, message != "no", verdict=verdict)

    def call(self, method, step, arguments):
        station, parts = step.stations["LF1"], int(arguments[0])
        if parts < 0:
            raise UserError("give a positive number of parts")
        return [station.tags["energy_kwh"].value / parts] * parts, station.stay.heat
