// A Level-2 server on node-opcua: encrypted only, with one user, a history, and a PLC's limits.
//
//   node level2_server.js PORT FOLDER CLIENT_CERTIFICATE NAMESPACE...
//
// Each namespace holds the same tags. Only urn:plant's are right: the others hold 1 or -1.
// It prints its certificate's path once it listens. Each line of input is JSON: values to set.
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const opcua = require("node-opcua");

const [port, folder, clientCertificate, ...namespaces] = process.argv.slice(2);
const { DataType, MessageSecurityMode, OPCUACertificateManager, SecurityPolicy } = opcua;
const TAGS = {
  Heat: [DataType.Int32, 4711],
  State: [DataType.Int16, 10],
  EnergyMWh: [DataType.Float, 1.5],
  Probe: [DataType.Float, 0],
  ProbeCount: [DataType.UInt16, 0],
  Beat: [DataType.UInt32, 0],
};
for (let bin = 0; bin < 40; bin++) TAGS[`Bin${bin}`] = [DataType.Double, bin];

function addTags(space, uri) {
  const namespace = space.registerNamespace(uri);
  const furnace = namespace.addFolder(space.rootFolder.objects, { browseName: uri });
  const setters = {};
  for (const [name, [dataType, value]] of Object.entries(TAGS)) {
    const tag = namespace.addVariable({
      componentOf: furnace,
      browseName: name,
      nodeId: `s=${name}`,
      dataType,
    });
    space.installHistoricalDataNode(tag);
    setters[name] = (value) => tag.setValueFromSource({ dataType, value });
    setters[name](uri === "urn:plant" ? value : dataType === DataType.Double ? -1 : 1);
  }
  return setters;
}

async function main() {
  const store = (name) =>
    new OPCUACertificateManager({
      rootFolder: path.join(folder, name),
      automaticallyAcceptUnknownCertificate: false,
    });
  const server = new opcua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    port: Number(port),
    serverCertificateManager: store("server"),
    userCertificateManager: store("users"),
    securityModes: [MessageSecurityMode.SignAndEncrypt],
    securityPolicies: [SecurityPolicy.Basic256Sha256],
    allowAnonymous: false,
    userManager: { isValidUser: (user, password) => user === "gateway" && password === "s3cret" },
    serverCapabilities: {
      maxBrowseContinuationPoints: 1,
      operationLimits: { maxMonitoredItemsPerCall: 7, maxNodesPerRead: 7, maxNodesPerBrowse: 2 },
    },
  });
  await server.initialize();
  await server.serverCertificateManager.trustCertificate(fs.readFileSync(clientCertificate));
  const all = namespaces.map((uri) => addTags(server.engine.addressSpace, uri));
  const set = all[namespaces.indexOf("urn:plant")];
  let beat = 0;
  setInterval(() => set.Beat(++beat), 100);
  await server.start();
  console.log(`listening ${server.certificateFile}`);
  for await (const line of readline.createInterface({ input: process.stdin })) {
    for (const [name, value] of Object.entries(JSON.parse(line))) set[name](value);
  }
  process.exit(0);
}

main();
