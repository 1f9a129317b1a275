"""OPC UA clients that subscribe to the same 50 tags, singly or as a crowd in one process."""

import asyncio
import os

from asyncua import Client, ua

from meltgate.api import Output
from meltgate.opcua.nodes import node_id

MOVING = [Output(f"Bench.Tag{n}", "Moves five times a second", "°C", (0, 2000)) for n in range(50)]
NODES = [node_id(output.tag) for output in MOVING]
SILENT_TIMEOUT_S = 30


async def subscriber(url, interval_ms, published=None):
    """With nobody to take what is published, it never asks for any."""
    client = Client(url, timeout=60, watchdog_intervall=5)
    client.session_timeout = SILENT_TIMEOUT_S * 1000
    await client.connect()
    asked = ua.CreateSubscriptionParameters(interval_ms, 10_000, 100, 0, True)
    if published:
        number = (await client.uaclient.create_subscription(asked, published)).SubscriptionId
    else:
        request = ua.CreateSubscriptionRequest(Parameters=asked)
        answer = await client.uaclient.protocol.send_request(request, 60)
        response = ua.ua_binary.struct_from_binary(ua.CreateSubscriptionResponse, answer)
        number = response.Parameters.SubscriptionId
    items = [
        ua.MonitoredItemCreateRequest(
            ua.ReadValueId(node, ua.AttributeIds.Value),
            ua.MonitoringMode.Reporting,
            ua.MonitoringParameters(handle, QueueSize=1),
        )
        for handle, node in enumerate(NODES)
    ]
    both = ua.TimestampsToReturn.Both
    await client.uaclient.create_monitored_items(
        ua.CreateMonitoredItemsParameters(number, both, items)
    )
    return client


def crowd(url, interval_ms, heard, decoding, pipe):
    """A subscriber for each place in `heard`, where it counts the values that it is sent.

    In a plant each has a computer of its own. Here they share two cores with the server and the
    timed client, so without `decoding` they leave the values as bytes and run only on an idle core.
    """

    def counter(place):
        async def count(result):
            for data in result.NotificationMessage.NotificationData:
                if decoding:
                    heard[place] += len(data.MonitoredItems)
                else:
                    heard[place] += int.from_bytes(data.Body[:4], "little")

        return count

    if not decoding:
        changes = ua.NodeId(ua.ObjectIds.DataChangeNotification_Encoding_DefaultBinary)
        del ua.extension_objects_by_typeid[changes]
    policy = os.SCHED_OTHER if decoding else os.SCHED_IDLE
    _stay(url, interval_ms, map(counter, range(len(heard))), policy, pipe)


def deaf_crowd(url, count, pipe):
    """They subscribe, and never ask for what is published."""
    _stay(url, 100, [None] * count, os.SCHED_OTHER, pipe)


def _stay(url, interval_ms, takers, policy, pipe):
    async def run():
        clients = [await subscriber(url, interval_ms, taker) for taker in takers]
        os.sched_setscheduler(0, policy, os.sched_param(0))
        pipe.send(len(clients))
        await asyncio.Event().wait()

    os.nice(10)
    asyncio.run(run())
