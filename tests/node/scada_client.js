// A SCADA system's day with the gateway, encrypted and as an operator. Prints what it saw as JSON.
// Usage: node scada_client.js URL PKI_FOLDER SERVER_CERTIFICATE USER PASSWORD HEAT
// Each line that it prints before the last asks the test for something.
const fs = require("node:fs");
const readline = require("node:readline");
const ua = require("node-opcua");

const [url, pki, serverCertificate, userName, password, heat] = process.argv.slice(2);
const tag = (name) => `ns=2;s=${name}`;
const replies = readline.createInterface({ input: process.stdin })[Symbol.asyncIterator]();

async function ask(what, detail) {
  console.log(JSON.stringify({ ask: what, detail }));
  await replies.next();
}

async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 10));
}

async function connect() {
  const manager = new ua.OPCUACertificateManager({ rootFolder: pki });
  await manager.initialize();
  await manager.trustCertificate(fs.readFileSync(serverCertificate));
  const client = ua.OPCUAClient.create({
    applicationName: "scada",
    clientCertificateManager: manager,
    securityMode: ua.MessageSecurityMode.SignAndEncrypt,
    securityPolicy: ua.SecurityPolicy.Basic256Sha256,
    connectionStrategy: { maxRetry: 0 },
    keepSessionAlive: true,
    transportSettings: { receiveBufferSize: 8192, maxChunkCount: 2, maxMessageSize: 16384 },
  });
  await client.connect(url);
  await ask("trust", client.certificateFile);
  const session = await client.createSession({ type: ua.UserTokenType.UserName, userName, password });
  return { client, session };
}

async function watchWithDeadband(subscription) {
  const filter = new ua.DataChangeFilter({
    trigger: ua.DataChangeTrigger.StatusValue,
    deadbandType: ua.DeadbandType.Percent,
    deadbandValue: 1,
  });
  const changes = [];
  const item = ua.ClientMonitoredItem.create(
    subscription,
    { nodeId: tag("LF1.Value"), attributeId: ua.AttributeIds.Value },
    { queueSize: 10, filter },
    ua.TimestampsToReturn.Both,
  );
  item.on("changed", (data) => changes.push([data.value.value, data.statusCode.name]));
  await until(() => changes.length > 0);
  await ask("move");
  await until(() => changes.at(-1)[0] === 300);
  return changes;
}

async function acknowledgeAlarm(session, subscription) {
  const fields = ["EventId", "SourceName", "Message", "AckedState.Id", "ConditionId"];
  const filter = ua.constructEventFilter(fields, ua.ofType("AlarmConditionType"));
  const events = [];
  const item = await subscription.monitor(
    { nodeId: ua.ObjectIds.Server, attributeId: ua.AttributeIds.EventNotifier },
    { queueSize: 100, filter },
    ua.TimestampsToReturn.Both,
  );
  item.on("changed", (values) => {
    const [eventId, source, message, acknowledged, condition] = values.map((each) => each.value);
    if (source === "LF1.Alarm") events.push({ eventId, message, acknowledged, condition });
  });
  await ua.callConditionRefresh(session, subscription.subscriptionId);
  await until(() => events.length > 0);
  const [{ condition, eventId, message }] = events;
  const status = await session.acknowledgeCondition(condition, eventId, "seen by node");
  if (status.isGood()) await until(() => events.at(-1).acknowledged);
  return { message: message.text, status: status.name };
}

async function whatIf(session) {
  const methodId = tag("Gateway.WhatIf");
  const declared = await session.getArgumentDefinition(ua.coerceNodeId(methodId));
  const inputArguments = declared.inputArguments.map(({ name }) =>
    name === "Heat"
      ? { dataType: ua.DataType.String, value: heat }
      : { dataType: ua.DataType.Double, value: name === "EnergyKwh" ? 1000 : 0 },
  );
  const result = await session.call({ objectId: tag("Gateway"), methodId, inputArguments });
  const outputs = (result.outputArguments ?? []).map(({ value }, index) => [
    declared.outputArguments[index].name,
    ArrayBuffer.isView(value) ? Array.from(value) : value,
  ]);
  return { status: result.statusCode.name, ...Object.fromEntries(outputs) };
}

async function main() {
  const { client, session } = await connect();
  const saw = {};
  saw.browsed = (await session.browse(tag("LF1"))).references.map((each) => each.browseName.name);
  saw.read = (await session.read({ nodeId: tag("LF1.Value") })).value.value;
  const written = { nodeId: tag("LF1.Value"), attributeId: ua.AttributeIds.Value };
  saw.write = (await session.write({ ...written, value: { value: { dataType: "Float", value: 1 } } })).name;
  const subscription = await session.createSubscription2({
    requestedPublishingInterval: 50,
    publishingEnabled: true,
  });
  saw.changes = await watchWithDeadband(subscription);
  const [start, end] = [-3600e3, 3600e3].map((shift) => new Date(Date.now() + shift));
  const history = await session.readHistoryValue(tag("LF1.Value"), start, end, { returnBounds: false });
  saw.history = history.historyData.dataValues.map((data) => data.value.value);
  saw.whatIf = await whatIf(session);
  saw.alarm = await acknowledgeAlarm(session, subscription);
  await session.close();
  await client.disconnect();
  console.log(JSON.stringify({ saw }));
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
