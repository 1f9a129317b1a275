"""What examples/records/ladle-furnace.toml does, as a careful script in pandas would do it.

python benchmarks/_ingest_by_pandas.py TABLES OUT plain|german
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

SPELLINGS = {"plain": (",", ".", "ISO8601"), "german": (";", ",", "%d.%m.%Y %H:%M:%S")}
PROBE = "probe_temperature_c"


def main(folder, out, spelling):
    separator, decimal, dates = SPELLINGS[spelling]

    def read(name):
        return pd.read_csv(folder / f"data_{name}.csv", sep=separator, decimal=decimal)

    def rows(table, times, signal, values):
        time = pd.to_datetime(times, format=dates)
        return pd.DataFrame({"time": time, "heat": table["key"], "signal": signal, "value": values})

    arcs, probes = read("arc"), read("temp")
    starts = rows(arcs, arcs["Arc heating start"], "arc_on", 1.0)
    energy = rows(arcs, arcs["Arc heating end"], "arc_energy", arcs["Active power"])
    ends = energy.assign(signal="arc_on", value=0.0)
    energy = energy.sort_values("time", kind="stable")
    energy["value"] = energy.groupby("heat")["value"].cumsum().round(7)
    parts = [energy, ends, starts]
    for name in ("bulk", "wire"):
        amounts = read(name).melt("key", value_name="amount").dropna()
        both = amounts.merge(read(f"{name}_time").melt("key", value_name="at").dropna())
        signals = both["variable"].str.lower().str.replace(" ", "_")
        parts.append(rows(both, both["at"], signals, both["amount"].round(7)))
    parts.append(rows(probes, probes["Sampling time"], PROBE, probes["Temperature"]))
    log = pd.concat(parts, ignore_index=True).sort_values("time", kind="stable")

    dips = log[log["signal"] == PROBE].groupby("heat")
    final = dips.tail(1)
    final = final[final["heat"].map(dips.size()) > 1]
    before = log[log["time"] <= log["heat"].map(final.set_index("heat")["time"])].drop(final.index)
    heats = before.groupby(["heat", "signal"])["value"].last().unstack().fillna(0)
    heats.insert(0, "time", log.groupby("heat")["time"].min())
    heats["start_temperature_c"] = dips["value"].first()
    heats["end_temperature_c"] = final.set_index("heat")["value"]

    out.mkdir(exist_ok=True)
    log.insert(1, "station", "LF1")
    for table in (log, heats):
        table["time"] = np.datetime_as_string(table["time"].to_numpy(), "s", "UTC")
    log.to_csv(out / "events.csv", index=False)
    heats.to_csv(out / "LF1-heats.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
