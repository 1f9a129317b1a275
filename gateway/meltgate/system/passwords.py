"""Passwords, kept only as salted scrypt hashes."""

import hashlib
import hmac
import re
import secrets

from meltgate.errors import UserError

HASH = re.compile(r"scrypt1:([0-9a-f]{32}):([0-9a-f]{64})")
"""The version stands for the costs, so that no settings file can weaken or inflate them."""
NOBODYS = f"scrypt1:{'0' * 32}:{'0' * 64}"
"""Checked for an unknown user, who then waits as long as a known one."""
MIN_LENGTH = 8


def hashed(password: str) -> str:
    if len(password) < MIN_LENGTH:
        raise UserError(f"a password needs at least {MIN_LENGTH} characters")
    return _hash(password, secrets.token_hex(16))


def matches(password: str, known: str) -> bool:
    return hmac.compare_digest(_hash(password, known.split(":")[1]), known)


def _hash(password: str, salt: str) -> str:
    """16 MB of memory, five times over."""
    key = hashlib.scrypt(password.encode(), salt=bytes.fromhex(salt), n=2**14, r=8, p=5, dklen=32)
    return f"scrypt1:{salt}:{key.hex()}"
