"""The standard Server object: what the server can do, and how well it is doing."""

from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version

from asyncua import ua
from asyncua.server.browse_continuation import MAX_CONTINUATION_POINTS

from meltgate.api import Estimate
from meltgate.opcua import limits
from meltgate.opcua.stack import Server
from meltgate.service import health
from meltgate.service.gateway import Gateway
from meltgate.settings.opcua import OpcUaSettings

_Type = ua.VariantType
_CAN = "Server_ServerCapabilities_"
_UNSUPPORTED = (
    "Aliases",
    "DefaultHAConfiguration",
    "DefaultHEConfiguration",
    "Dictionaries",
    "Locations",
    "PublishSubscribe",
    "Quantities",
    "Resources",
    "ServerConfiguration",
    "ServerLog",
    "Server_GetMonitoredItems",
    "Server_Namespaces",
    "Server_RequestServerStateChange",
    "Server_ResendData",
    "Server_SetSubscriptionDurable",
    _CAN + "RoleSet",
    _CAN + "OperationLimits_MaxNodesPerHistoryReadEvents",
    _CAN + "OperationLimits_MaxNodesPerHistoryUpdateData",
    _CAN + "OperationLimits_MaxNodesPerHistoryUpdateEvents",
    _CAN + "OperationLimits_MaxNodesPerNodeManagement",
)
"""Optional standard nodes. A client that finds one takes it that the server does that job."""
_SUMMARY = "Server_ServerDiagnostics_ServerDiagnosticsSummary_"


class ServerObject:
    def __init__(self, server: Server, gateway: Gateway) -> None:
        self._server, self._gateway = server, gateway
        self._level = -1

    async def describe(self) -> None:
        """Some PLC clients give up on a server in which one of these is null."""
        server, now = self._server, datetime.now(UTC)
        await server.set_build_info(
            server.product_uri, "meltgate", "meltgate", version("meltgate"), "0", now
        )
        for name, value in _description(self._gateway.settings.opcua).items():
            await server.put_standard(name, value)
        server.remove(ua.NodeId(getattr(ua.ObjectIds, name)) for name in _UNSUPPORTED)
        await server.withhold(ua.NodeId(ua.ObjectIds.Server_ServerDiagnostics))
        await self.count()

    async def count(self) -> None:
        for name, present in (
            ("CurrentSessionCount", self._server.sessions),
            ("CurrentSubscriptionCount", list(self._server.subscriptions())),
        ):
            await self._server.put_standard(_SUMMARY + name, ua.Variant(len(present), _Type.UInt32))

    async def show(self, estimates: Iterable[Estimate]) -> None:
        if (level := self._service_level()) != self._level:
            self._level = level
            await self._server.put_standard("Server_ServiceLevel", ua.Variant(level, _Type.Byte))

    def _service_level(self) -> int:
        """In the ranges of OPC UA part 4, by which a client chooses between redundant servers."""
        gateway, shown = self._gateway, self._gateway.tag_table.estimates
        if shown[health.HEALTHY].value:
            return 255
        up = [link.up for link in gateway.links]
        beating = not shown[health.HEARTBEAT].verdict.bad
        if not (beating and gateway.working and any(up)):
            return 1
        serving = 0.5 if shown[health.PLUGIN].value or shown[health.MODEL].value else 1.0
        return 2 + int(197 * serving * sum(up) / len(up))


def _description(settings: OpcUaSettings) -> dict[str, ua.Variant]:
    counts = {
        "MaxSessions": settings.max_sessions,
        "MaxSubscriptions": settings.max_sessions * limits.SUBSCRIPTIONS_PER_SESSION,
        "MaxSubscriptionsPerSession": limits.SUBSCRIPTIONS_PER_SESSION,
        "MaxMonitoredItems": settings.max_monitored_items,
        "MaxMonitoredItemsPerSubscription": settings.max_monitored_items,
        "MaxMonitoredItemsQueueSize": limits.QUEUED_VALUES,
        "MaxSelectClauseParameters": limits.FILTER_CLAUSES,
        "MaxWhereClauseParameters": limits.FILTER_CLAUSES,
        "MaxArrayLength": limits.MESSAGE_BYTES,
        "MaxStringLength": limits.MESSAGE_BYTES,
        "MaxByteStringLength": limits.MESSAGE_BYTES,
        "OperationLimits_MaxNodesPerRead": limits.NODES_PER_READ,
        "OperationLimits_MaxMonitoredItemsPerCall": limits.NODES_PER_READ,
        "OperationLimits_MaxNodesPerBrowse": limits.NODES_PER_BROWSE,
        "OperationLimits_MaxNodesPerTranslateBrowsePathsToNodeIds": limits.NODES_PER_BROWSE,
        "OperationLimits_MaxNodesPerHistoryReadData": limits.NODES_PER_HISTORY_READ,
        "OperationLimits_MaxNodesPerMethodCall": limits.METHODS_PER_CALL,
    }
    unable = (
        "AccessHistoryEvents", "InsertData", "ReplaceData", "UpdateData", "DeleteRaw",
        "DeleteAtTime", "InsertEvent", "ReplaceEvent", "UpdateEvent", "DeleteEvent",
        "InsertAnnotation",
    )  # fmt: skip
    history = {f"{each}Capability": ua.Variant(False) for each in unable} | {
        "AccessHistoryDataCapability": ua.Variant(True),
        "ServerTimestampSupported": ua.Variant(False),
        "MaxReturnDataValues": ua.Variant(limits.VALUES_PER_HISTORY_READ, _Type.UInt32),
        "MaxReturnEventValues": ua.Variant(0, _Type.UInt32),
    }
    return {
        **{_CAN + name: ua.Variant(count, _Type.UInt32) for name, count in counts.items()},
        **{f"HistoryServerCapabilities_{name}": value for name, value in history.items()},
        _CAN + "MaxBrowseContinuationPoints": ua.Variant(MAX_CONTINUATION_POINTS, _Type.UInt16),
        _CAN + "MaxQueryContinuationPoints": ua.Variant(0, _Type.UInt16),
        _CAN + "MaxHistoryContinuationPoints": ua.Variant(0, _Type.UInt16),  # 0 is no limit.
        _CAN + "MinSupportedSampleRate": ua.Variant(limits.FASTEST_INTERVAL_MS),
        _CAN + "LocaleIdArray": ua.Variant(["en"]),
        # No profile is claimed, since no conformance test has been run.
        _CAN + "ServerProfileArray": ua.Variant([], _Type.String),
        _CAN + "ConformanceUnits": ua.Variant([], _Type.QualifiedName),
        _CAN + "SoftwareCertificates": ua.Variant([], _Type.ExtensionObject),
        "Server_Auditing": ua.Variant(False),
        "Server_UrisVersion": ua.Variant(0, _Type.UInt32),
        "Server_EstimatedReturnTime": ua.Variant(ua.get_win_epoch()),
        "Server_LocalTime": ua.Variant(ua.TimeZoneDataType()),  # The server keeps UTC.
        "Server_ServerRedundancy_RedundantServerArray": ua.Variant([], _Type.ExtensionObject),
        "Server_ServerStatus_SecondsTillShutdown": ua.Variant(0, _Type.UInt32),
        "Server_ServerStatus_ShutdownReason": ua.Variant(ua.LocalizedText("")),
        "Server_ServerRedundancy_RedundancySupport": ua.Variant(0, _Type.Int32),
        "Server_ServerDiagnostics_EnabledFlag": ua.Variant(False),
    }
