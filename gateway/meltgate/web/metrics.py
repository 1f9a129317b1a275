"""The gateway in Prometheus's text format."""

from collections.abc import Iterable, Iterator

from meltgate.api import Cause, Quality
from meltgate.web.live import Live

_Sample = tuple[dict[str, str], float]
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_COUNTED = {
    "readings": "Readings that the engine has taken",
    "frames": "Frames that the engine has taken",
    "dropped_frames": "Frames that gave way to a newer one",
}


def lines(live: Live) -> Iterator[str]:
    tags = live["tags"]
    yield from _family("healthy", "1 if nothing is lost or has failed", [({}, live["healthy"])])
    yield from _family(
        "simulated", "1 in the demo and in playback", [({}, live["origin"] != "plant")]
    )
    yield from _family(
        "engine_lag_seconds",
        "The age of the last tick that was served",
        [({}, live["engine_lag_s"])],
    )
    yield from _family(
        "source_up",
        "1 while the source delivers",
        (({"source": name}, source["up"]) for name, source in live["sources"].items()),
    )
    for name, meaning in _COUNTED.items():
        yield from _family(f"{name}_total", meaning, [({}, live["counts"][name])])
    yield from _family(
        "tag_quality",
        "0 Good, 1 Uncertain, 2 Bad",
        (({"tag": tag}, Quality[each["quality"].upper()]) for tag, each in tags.items()),
    )
    yield from _family(
        "tag_reason_code",
        "Why the tag is not Good",
        (({"tag": tag}, Cause[each["cause"].upper()]) for tag, each in tags.items()),
    )
    for part, meaning in (("value", "value"), ("low", "lower bound"), ("high", "upper bound")):
        yield from _family(
            f"tag_{part}",
            f"The tag's {meaning}; absent while it is Bad",
            (
                ({"tag": tag, "unit": each["unit"], "quality": each["quality"]}, each[part])
                for tag, each in tags.items()
                if each["quality"] != "bad" and not isinstance(each[part], str | None)
            ),
        )


def _family(name: str, meaning: str, samples: Iterable[_Sample]) -> Iterator[str]:
    yield f"# HELP meltgate_{name} {meaning}"
    yield f"# TYPE meltgate_{name} {'counter' if name.endswith('_total') else 'gauge'}"
    for labels, value in samples:
        pairs = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels.items())
        yield f"meltgate_{name}{f'{{{pairs}}}' if pairs else ''} {float(value)!r}"
