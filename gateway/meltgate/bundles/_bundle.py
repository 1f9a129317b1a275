"""Writing a bundle, and loading one only if every byte is as it was written."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meltgate.bundles._card import FORMAT, Card
from meltgate.bundles._runtime import Runner
from meltgate.errors import UserError
from meltgate.system.files import write_whole

SHIPPED = Path(__file__).parent.parent / "models"
"""The folder of the bundles that were trained on the simulator."""


@dataclass(frozen=True, eq=False)
class Bundle:
    card: Card
    networks: Mapping[str, bytes]
    """The `.tflite` files, by their name less the ending."""
    id: str
    """Changes with any change to the card or a network."""

    @classmethod
    def of(cls, card: Card, networks: Mapping[str, bytes]) -> "Bundle":
        return cls(card, networks, _bundle_id(_sealed(card, networks)))

    def runner(self, network: str) -> Runner:
        """A new interpreter, for one thread at a time."""
        return Runner(self.networks[network])


def write_bundle(bundle: Bundle, folder: Path) -> None:
    """Whenever this is killed, the folder holds the old bundle or the new one.

    Replacing the card is the one step that changes which. The new networks wait for it under other
    names, where `load_bundle` finds them too. Other files in the folder are left alone.
    """
    folder.mkdir(parents=True, exist_ok=True)
    sealed = _sealed(bundle.card, bundle.networks)
    staged = {name: _staged(folder, name, digest) for name, digest in sealed["sha256"].items()}
    for name, content in bundle.networks.items():
        write_whole(staged[f"{name}.tflite"], content)
    text = json.dumps(sealed, indent=1, ensure_ascii=False)
    write_whole(folder / "card.json", f"{text}\n".encode())
    for name, path in staged.items():
        path.replace(folder / name)
    for left in folder.glob(_staged(folder, "*.tflite", "*").name):
        left.unlink()


def load_bundle(folder: Path) -> Bundle:
    if not (folder / "card.json").is_file():
        raise UserError(f"{folder} holds no card.json: name a folder that `meltgate train` wrote")
    try:
        fields = json.loads((folder / "card.json").read_bytes())
        sealed = dict(fields)
        if fields.pop("card_sha256") != _card_digest(fields):
            raise ValueError("card.json does not match its checksum")
        if fields["format"] > FORMAT:
            raise UserError(f"{folder} has bundle format {fields['format']}: upgrade meltgate")
        networks = {}
        # One flipped bit in eight gives wrong answers without any error from the interpreter.
        for name, digest in fields.pop("sha256").items():
            staged = _staged(folder, name, digest)
            content = (staged if staged.exists() else folder / name).read_bytes()
            networks[name.removesuffix(".tflite")] = content
            if hashlib.sha256(content).hexdigest() != digest:
                raise ValueError(f"{name} does not match its checksum")
        return Bundle(Card.model_validate(fields), networks, _bundle_id(sealed))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"the bundle {folder} is damaged ({error}): copy it again or train it again"
        ) from error


def _staged(folder: Path, name: str, digest: str) -> Path:
    return folder / f".{name}.{digest[:16]}.staged"


def _sealed(card: Card, networks: Mapping[str, bytes]) -> dict[str, Any]:
    digests = {f"{name}.tflite": hashlib.sha256(net).hexdigest() for name, net in networks.items()}
    fields = card.model_dump(mode="json") | {"sha256": digests}
    return fields | {"card_sha256": _card_digest(fields)}


def _card_digest(fields: Mapping[str, Any]) -> str:
    """Of the content, not the bytes, so that other line endings do no harm."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _bundle_id(sealed: Mapping[str, Any]) -> str:
    return f"{sealed['kind']}-{sealed['stage']}-{sealed['card_sha256'][:10]}"
