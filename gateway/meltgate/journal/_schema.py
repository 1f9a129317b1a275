"""The journal's tables, and the text that stands for a verdict."""

import functools

from meltgate.api import GOOD, Cause, Quality, Verdict

FILE = "journal.sqlite"
DOUBT = "Doubt"
"""In a heat's summary: why it is not to be learnt from. No signal has a capital letter."""

_FORMAT_1 = """
CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    opens_scan INTEGER NOT NULL,
    time REAL NOT NULL,
    feed INTEGER NOT NULL REFERENCES names,  -- "kind station signal"
    value,
    heat TEXT,
    verdict TEXT                             -- NULL if Good, else "quality cause reason"
);
CREATE TABLE estimates (
    tag INTEGER NOT NULL REFERENCES names,
    time REAL NOT NULL,
    value, low REAL, high REAL,
    heat TEXT NOT NULL,
    model INTEGER NOT NULL REFERENCES names,
    verdict TEXT,
    PRIMARY KEY (tag, time)
) WITHOUT ROWID;
CREATE TABLE heats (
    station TEXT NOT NULL,
    heat TEXT NOT NULL,
    began REAL NOT NULL,
    labelled INTEGER NOT NULL,
    summary TEXT NOT NULL,                   -- JSON: a row of a heat table
    PRIMARY KEY (station, heat, began)
);
CREATE TABLE results (                       -- imported; they overrule a heat's summary
    station TEXT NOT NULL,
    heat TEXT NOT NULL,
    began REAL NOT NULL,
    signal TEXT NOT NULL,
    value REAL,                              -- NULL voids the result
    PRIMARY KEY (station, heat, began, signal)
);
CREATE TABLE actions (time REAL NOT NULL, user TEXT NOT NULL, action TEXT NOT NULL, detail TEXT);
CREATE TABLE snapshot (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    after_reading INTEGER NOT NULL,
    state BLOB NOT NULL                      -- JSON, compressed with zlib
);
"""
_FORMAT_2 = """
CREATE TABLE bookmarks (                     -- where each source stood at its last reading
    source TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,                     -- JSON
    PRIMARY KEY (source, key)
) WITHOUT ROWID;
-- Years of heats are kept, and counting or trimming them must not read them all.
CREATE INDEX labelled_heats ON heats (station) WHERE labelled;
CREATE INDEX unlabelled_heats ON heats (began) WHERE NOT labelled;
"""
_FORMAT_3 = """
-- The snapshot's state has changed too. One that an older format stored is still taken up.
CREATE INDEX heats_by_id ON heats (heat, began);
CREATE INDEX doubted_heats ON heats (station) WHERE labelled AND instr(summary, '"Doubt":');
CREATE TABLE stay_events (                   -- kept as long as the estimates
    began REAL NOT NULL,
    station TEXT NOT NULL,
    heat TEXT NOT NULL,
    what TEXT NOT NULL,
    time REAL NOT NULL,
    event TEXT NOT NULL,                     -- JSON: a StayEvent
    PRIMARY KEY (began, station, heat, what, time)
) WITHOUT ROWID;
CREATE TABLE reports (                       -- one for each row of heats, outlasting its estimates
    station TEXT NOT NULL,
    heat TEXT NOT NULL,
    began REAL NOT NULL,
    revision INTEGER NOT NULL DEFAULT 1,     -- rises when the row of heats is written
    reported INTEGER NOT NULL DEFAULT 0,     -- the revision that the rest was made from
    grade TEXT,
    counts TEXT,                             -- JSON: the stay's counts, by meltgate.outcomes
    body BLOB,                               -- JSON, compressed with zlib
    PRIMARY KEY (heat, began, station)
);
CREATE INDEX reports_by_time ON reports (began, heat, grade);
CREATE INDEX due_reports ON reports (began) WHERE reported < revision;
CREATE TABLE day_counts (                    -- the sums of reports.counts, by day in UTC
    day INTEGER NOT NULL,
    station TEXT NOT NULL,
    counts TEXT NOT NULL,
    PRIMARY KEY (day, station)
);
INSERT INTO reports (station, heat, began) SELECT station, heat, began FROM heats;
CREATE TRIGGER heat_added AFTER INSERT ON heats BEGIN
    INSERT INTO reports (station, heat, began) VALUES (new.station, new.heat, new.began)
    ON CONFLICT (heat, began, station) DO UPDATE SET revision = revision + 1;
END;
CREATE TRIGGER heat_changed AFTER UPDATE ON heats BEGIN
    UPDATE reports SET revision = revision + 1
    WHERE (station, heat, began) = (new.station, new.heat, new.began);
END;
-- A caster labels no heat, but its stay belongs in the report of one that is kept.
CREATE TRIGGER heat_deleted AFTER DELETE ON heats
WHEN NOT EXISTS (SELECT 1 FROM heats WHERE heat = old.heat AND labelled) BEGIN
    DELETE FROM reports WHERE (station, heat, began) = (old.station, old.heat, old.began);
END;
"""
UPGRADES = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
"""From each format to the next. An empty file has format 0."""
FORMAT = len(UPGRADES)


def verdict_text(verdict: Verdict) -> str | None:
    return None if verdict.good else f"{verdict.quality:d} {verdict.cause:d} {verdict.reason}"


@functools.lru_cache(maxsize=1024)
def text_verdict(text: str | None) -> Verdict:
    if text is None:
        return GOOD
    quality, cause, reason = text.split(" ", 2)
    return Verdict(Quality(int(quality)), Cause(int(cause)), reason)
