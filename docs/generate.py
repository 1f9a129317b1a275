"""Write the pages of docs/reference from the code: `make reference`."""

import ast
import inspect
import itertools
import json
import re
import typing
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path
from typing import Any

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from meltgate.api import SIGNALS, Cause, Kind, Phase, Quality, Shape, Verdict
from meltgate.cli import main as meltgate
from meltgate.opcua.values import status_of
from meltgate.service.assembly import BATH
from meltgate.service.gateway import Gateway
from meltgate.settings import Settings
from meltgate.shaping import Address
from meltgate.system.discovery import offered
from meltgate.testing import SHOP
from meltgate_plugins.bath.quality import Rule

REFERENCE = Path(__file__).parent / "reference"
_BAR = r"\|"
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def pages() -> dict[str, str]:
    writers = {
        "settings": _settings,
        "signals": _signals,
        "tags": _tags,
        "quality": _quality,
        "commands": _commands,
    }
    note = "This page is generated from the code by `make reference`."
    return {
        f"{name}.md": "\n\n".join([f"# {name.title()}", note, *write()]) + "\n"
        for name, write in writers.items()
    }


def _settings() -> Iterator[str]:
    yield (
        "The file is TOML. Unknown keys are errors, and relative paths start from the file's "
        "folder. A variable such as `MELTGATE_OPCUA__PORT` overrides a key."
    )
    yield from _section(Settings, "")
    for group in ("sources", "predictors", "recorders"):
        for entry in sorted(offered(group), key=lambda entry: entry.name):
            if (group, entry.name) == ("predictors", BATH):
                yield from _bath_settings(entry.load().Settings)
            elif entry.module.startswith("meltgate_plugins."):
                yield from _section(entry.load().Settings, f"{group}.{entry.name}")


def _bath_settings(model: type[BaseModel]) -> Iterator[str]:
    yield f"## `[predictors.{BATH}]`"
    yield (
        "The bath model always runs, before any other predictor, unless this table or all four "
        "of those below say `enabled = false`. Each of them may also be written inside this one, "
        f"as `[predictors.{BATH}.ladle]`, but not in both places."
    )
    for key, field in model.model_fields.items():
        yield from _section(typing.cast(type[BaseModel], field.annotation), f"predictors.{key}")


def _section(model: type[BaseModel], path: str) -> Iterator[str]:
    fields = model.model_fields
    nested = {key: found for key, field in fields.items() if (found := _nested(field.annotation))}
    yield f"## `[{path}]`" if path else "## Top level"
    if model.__doc__:
        yield inspect.cleandoc(model.__doc__)
    rows = [
        (f"`{key}`", _default(field), _limits(field), field.description or "")
        for key, field in fields.items()
        if key not in nested
    ]
    yield _table(("Key", "Default", "Limits", "Meaning"), rows) if rows else "It has no settings."
    for key, (inner, keys) in nested.items():
        if inner is Address and key != "heartbeat":
            same = "It is written like [`heartbeat`](#sourceslevel2heartbeat)."
            yield from (f"## `[{path}.{key}]`", f"{fields[key].description} {same}")
            continue
        heading, *rest = _section(inner, f"{path}.{key}{keys}".lstrip("."))
        yield from filter(None, [heading, fields[key].description, *rest])


def _nested(annotation: Any, keys: str = "") -> tuple[type[BaseModel], str] | None:
    """The model of a field that is a table, with a `<name>` for each level of tables around it."""
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        return annotation, keys
    keys += ".<name>" if typing.get_origin(annotation) is dict else ""
    return next(filter(None, (_nested(each, keys) for each in typing.get_args(annotation))), None)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    if isinstance(field.default, frozenset):
        value = sorted(value)
    return "none" if value in (None, [], {}) else f"`{json.dumps(value, ensure_ascii=False)}`"


def _limits(field: FieldInfo) -> str:
    return ", ".join(
        f"{sign} {getattr(rule, name):g}"
        for rule in field.metadata
        for name, sign in _BOUNDS.items()
        if hasattr(rule, name)
    )


def _signals() -> Iterator[str]:
    yield (
        "Plugins know these signals by name. A plant may wire any other too. The kind of another "
        "is `total`, unless its name starts like a plan or an aim, or ends like a level."
    )
    yield _table(
        ("Signal", "Stages", "Kind", "Unit", "Meaning"),
        (
            (f"`{name}`", ", ".join(s.stages.split()), s.kind, s.unit, s.meaning)
            for name, s in SIGNALS.items()
        ),
    )
    yield from _members("Kinds", Kind)
    yield from _members("Phases", Phase)


def _tags() -> Iterator[str]:
    gateway = Gateway(Settings.model_validate({"stations": SHOP.stations, "state": REFERENCE}))
    stations = ", ".join(f"`{name}`" for name in SHOP.stations)
    yield (
        f"The tags of a gateway with the stations {stations} and default settings. Each is a "
        "string NodeId in `urn:meltgate`, index 2. `Ladle1` stands for every ladle, and each "
        "source adds an alarm, `Gateway.Sources.<name>.Lost`."
    )
    for owner in (*SHOP.stations, "Ladle1", "Gateway"):
        yield f"## {owner}"
        yield _table(
            ("Tag", "Shape", "Unit", "Range", "Meaning"),
            (
                (f"`{tag}`", o.shape, o.unit, _span(o.span), o.description)
                for tag, o in sorted(gateway.outputs.items())
                if tag.startswith(f"{owner}.")
            ),
        )
    yield from _members("Shapes", Shape)
    for tag, (_, method) in gateway.methods.items():
        yield f"## The method `{tag}`"
        yield method.description
        yield _table(
            ("Argument", "Direction", "Type", "Meaning"),
            (
                (f"`{a.name}`", direction, a.type + "[]" * a.array, a.description)
                for direction, arguments in (("in", method.inputs), ("out", method.outputs))
                for a in arguments
            ),
        )
    yield "## Reason codes"
    yield "`.ReasonCode` holds one of these, and `.Reason` gives the particulars in words."
    meanings = _docstrings(Cause)
    yield _table(
        ("Code", "Name", "Meaning", "Status if Uncertain", "Status if Bad"),
        ((f"{c:d}", f"`{c.name}`", meanings[c], *_statuses(c)) for c in Cause),
    )


def _statuses(cause: Cause) -> Iterator[str]:
    for quality in (Quality.UNCERTAIN, Quality.BAD):
        yield f"`{status_of(Verdict(quality, cause, '')).name}`" if cause else ""


def _quality() -> Iterator[str]:
    yield (
        "These are the bath model's reasons for calling a value not Good. Beyond them, a value is "
        "no better than any reading or estimate that went into it. The message is served as "
        "`.Reason`, with the particulars in place of the words in angle brackets, and the "
        "[code](tags.md#reason-codes) as `.ReasonCode`."
    )
    yield _table(
        ("Message", "Quality", "OPC UA status", "Code", "Ends with"),
        (
            (
                re.sub(r"\{(\w+)[^}]*\}", r"`<\1>`", rule.reason),
                rule.quality.name.title(),
                f"`{status_of(rule()).name}`",
                f"{rule.cause:d}",
                rule.until,
            )
            for rule in Rule
        ),
    )


def _span(span: tuple[float, float] | None) -> str:
    return f"{span[0]:g} to {span[1]:g}" if span else ""


def _commands(
    name: str = "meltgate", command: click.Command = meltgate, parent: click.Context | None = None
) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, max_content_width=100)
    yield f"## `{context.command_path}`"
    yield f"```text\n{command.get_help(context)}\n```"
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            if found := command.get_command(context, each):
                yield from _commands(each, found, context)


def _members(title: str, members: type[Enum]) -> Iterator[str]:
    yield f"## {title}"
    rows = ((f"`{member.value}`", text) for member, text in _docstrings(members).items())
    yield _table(("Name", "Meaning"), rows)


def _docstrings(members: type[Enum]) -> dict[Enum, str]:
    """Python drops the string that follows an assignment, so it is read from the source."""
    (definition,) = ast.parse(inspect.getsource(members)).body
    assert isinstance(definition, ast.ClassDef)
    found = dict.fromkeys(members, "")
    for pair in itertools.pairwise(definition.body):
        match pair:
            case ast.Assign([ast.Name(name)]), ast.Expr(ast.Constant(str(text))):
                found[members[name]] = text
    return found


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(' '.join(cell.split()).replace('|', _BAR) for cell in cells)} |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


if __name__ == "__main__":
    REFERENCE.mkdir(exist_ok=True)
    for file, page in pages().items():
        (REFERENCE / file).write_text(page, encoding="utf-8")
