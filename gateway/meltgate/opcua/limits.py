"""The limits that no setting changes. The Server object shows them to clients."""

MESSAGE_BYTES = 2_000_000
CHUNK_BYTES = 65_535
UNSENT_BYTES = 4 * MESSAGE_BYTES
"""A client that lets more than this pile up has stopped reading, and is disconnected."""
NODES_PER_READ = 5_000
"""One request holds up the tags for as long as it takes. Likewise monitored items a call."""
NODES_PER_BROWSE = 1_000
NODES_PER_HISTORY_READ = 100
METHODS_PER_CALL = 10
VALUES_PER_HISTORY_READ = 10_000
SUBSCRIPTIONS_PER_SESSION = 20
NOTIFICATIONS_PER_PUBLISH = 5_000
UNACKNOWLEDGED_MESSAGES = 20
QUEUED_VALUES = 100
QUEUED_EVENTS = 1_000
FILTER_CLAUSES = 250
FASTEST_INTERVAL_MS = 10.0
SHORTEST_SESSION_S = 1.0
SHORTEST_TOKEN_MS = 10_000
USUAL_TOKEN_MS = 3_600_000
"""The lifetime of a secure channel's keys, for a client that asks for none."""
