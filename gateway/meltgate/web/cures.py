"""What to do about a value that is not Good, for each reason code."""

from meltgate.api import Cause

_BY_HAND = "Steer by probe and standard practice"
CURES = {
    Cause.STARTING: "Wait: it clears once the gateway has read the plant.",
    Cause.NO_HEAT: "Wait for the next heat. If one is here, have its id entered in Level-2.",
    Cause.NO_MODEL: f"{_BY_HAND}. The process engineer must train a model for this station.",
    Cause.STALE_INPUT: f"{_BY_HAND}, and call automation: the link to the plant is down.",
    Cause.BAD_INPUT: "Check that reading, and repeat it if it is a probe. If it stays wrong, "
    "call automation.",
    Cause.MISSING_INPUT: "Take the probe or enter the value that is missing. If it is not wired, "
    "call automation.",
    Cause.JOINED_MIDWAY: "Take a probe. If the mark stays, finish this heat by standard practice.",
    Cause.OUTSIDE_TRAINING: f"{_BY_HAND}. If the mark stays, check this heat's entries.",
    Cause.NO_SKILL: f"{_BY_HAND} until the mark clears.",
    Cause.DRIFT: f"{_BY_HAND}, and tell the process engineer: check the probes, then retrain.",
    Cause.WIDE_INTERVAL: "Take a probe: it narrows the interval.",
    Cause.SIMULATED_MODEL: f"{_BY_HAND}. The process engineer must train on this plant's heats.",
    Cause.UNFITTED_MODEL: f"{_BY_HAND}. The process engineer must fit the heat balance.",
    Cause.NO_AIM: "Enter the heat's grade or aim in Level-2, or have the grade added to the "
    "gateway's table.",
    Cause.NOT_ENABLED: f"{_BY_HAND} until the process engineer enables advice.",
    Cause.UNREACHABLE: "Tell the shift leader now: the route or the time of casting must change.",
    Cause.NO_FLAME: "Steer by the sublance, and have the spectrometer's window and link checked.",
    Cause.WRONG_PHASE: "Nothing is wrong. If the phase shown is not the true one, call automation.",
    Cause.IMPLAUSIBLE: "Check this heat's entries for a wrong number, and take a probe.",
    Cause.EXPIRED: f"{_BY_HAND}, and call automation: the gateway is not keeping up.",
    Cause.PLUGIN_FAULT: f"{_BY_HAND}, and call automation: the gateway's log has the fault.",
}
