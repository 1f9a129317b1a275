"""The names in asyncua that we override or reach into.

Were one renamed, our override would never be called, or our assignment never read, and nothing
would say so. `asyncua_names.txt` lists them with their parameters.
"""

import ast
import functools
import inspect
import pkgutil
from pathlib import Path

import meltgate
import meltgate_plugins

LISTED = Path(__file__).with_name("asyncua_names.txt")
REACHED = """
    client.client:Client client.ua_client:UaClient client.ua_client:UASocketProtocol
    client.ua_session:UaSession
    common.connection:MessageChunk common.connection:SecureConnection
    common.connection:TransportLimits common.xmlexporter:XmlExporter
    crypto.security_policies:SecurityPolicyBasic256Sha256
    crypto.security_policies:SecurityPolicyFactory
    server.address_space:AddressSpace server.address_space:AttributeValue
    server.address_space:MethodService server.address_space:NodeData
    server.address_space:NodeManagementService
    server.binary_server_asyncio:BinaryServer server.binary_server_asyncio:OPCUAProtocol
    server.internal_server:InternalServer server.internal_session:InternalSession
    server.internal_subscription:InternalSubscription
    server.monitored_item_service:MonitoredItemService
    server.monitored_item_service:WhereClauseEvaluator
    server.server:Server server.subscription_service:SubscriptionService
    server.uaprocessor:PublishRequestData server.uaprocessor:UaProcessor
"""
"""The classes that we extend, stand in for, or look inside."""


def parameters(function):
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    kind = "async " * isinstance(function, ast.AsyncFunctionDef)
    return f"{kind}({ast.unparse(function.args)})"


def is_of_self(node):
    return isinstance(node.value, ast.Name) and node.value.id == "self"


@functools.cache
def source_of(module):
    return ast.parse(inspect.getsource(pkgutil.resolve_name(f"asyncua.{module}")))


@functools.cache
def members():
    """By `Class.name`: a method's parameters, or "attribute"."""
    found = {}
    for module, name in (each.split(":") for each in REACHED.split()):
        (tree,) = (each for each in source_of(module).body if getattr(each, "name", "") == name)
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                found |= {f"{name}.{node.attr}": "attribute"} if is_of_self(node) else {}
        for node in tree.body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                found[f"{name}.{node.name}"] = parameters(node)
            elif isinstance(node, ast.AnnAssign):
                found[f"{name}.{node.target.id}"] = "attribute"
    return found


@functools.cache
def our_modules():
    """Those that use asyncua, and whether each is part of the server's workarounds."""
    folders = [Path(each.__file__).parent for each in (meltgate, meltgate_plugins)]
    texts = {path: path.read_text() for folder in folders for path in folder.rglob("*.py")}
    return [
        (list(ast.walk(ast.parse(text))), path.parent.name == "stack")
        for path, text in texts.items()
        if "from asyncua" in text and "simulator" not in path.parts
    ]


def extends_asyncua(nodes):
    """The classes among these nodes with a base that was imported from asyncua."""
    imports = [n for n in nodes if isinstance(n, ast.ImportFrom) and "asyncua" in (n.module or "")]
    theirs = {alias.asname or alias.name: alias.name for each in imports for alias in each.names}
    for node in nodes:
        for base in map(ast.unparse, node.bases) if isinstance(node, ast.ClassDef) else ():
            if base in theirs or base.startswith("asyncua."):
                yield node, theirs.get(base, base.removeprefix("asyncua."))


def relied_on():
    """Every override; and each name that is private or assigned to, or that the server uses."""
    names, overrides = set(), set()
    for nodes, in_stack in our_modules():
        for ours, base in extends_asyncua(nodes):
            assert f":{base} " in " ".join([*REACHED.split(), ""]), f"add {base} to REACHED"
            overrides |= {f"{base}.{each.name}" for each in ours.body if hasattr(each, "name")}
        for node in nodes:
            if isinstance(node, ast.Attribute):
                reaches_in = node.attr.startswith("_") or isinstance(node.ctx, ast.Store)
                names |= {node.attr} if in_stack or (reaches_in and not is_of_self(node)) else set()
            elif in_stack and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                names.add(node.name)
    names.discard("__init__")
    return {each for each in members() if each in overrides or each.split(".")[1] in names}


def listed():
    return dict(line.split(" ", 1) for line in LISTED.read_text().splitlines())


def test_each_name_that_we_rely_on_is_still_there_with_the_same_parameters():
    assert {name: members().get(name, "gone") for name in listed()} == listed()


def test_each_name_that_we_rely_on_is_listed():
    missing = sorted(f"{name} {members()[name]}" for name in relied_on() - set(listed()))
    assert not missing, f"add these lines to {LISTED.name}:\n" + "\n".join(missing)
