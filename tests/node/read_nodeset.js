// Loads a NodeSet2 file as an engineering tool would, and prints what it says of one tag and method.
// Usage: node read_nodeset.js FILE TAG METHOD
const ua = require("node-opcua");

const [file, tagName, methodName] = process.argv.slice(2);
const space = ua.AddressSpace.create();

ua.generateAddressSpace(space, [ua.nodesets.standard, file]).then(() => {
  const find = (name) => space.findNode(`ns=${space.getNamespaceIndex("urn:meltgate")};s=${name}`);
  const tag = find(tagName);
  const saw = {
    description: tag.description.text,
    high: tag.euRange.readValue().value.value.high,
    unit: tag.engineeringUnits.readValue().value.value.displayName.text,
    inputs: find(methodName).getInputArguments().map((argument) => argument.name),
  };
  console.log(JSON.stringify(saw));
  process.exit(0);
});
