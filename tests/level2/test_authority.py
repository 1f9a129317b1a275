"""A Level-2 server that is trusted through the plant's certificate authority."""

import pytest
import pytest_asyncio
from asyncua import Server, ua

from authority import Authority, rsa_key, saved, saved_key
from level2.plc import running
from level2.rig import Listener, source_for
from meltgate.certificates import der

pytestmark = pytest.mark.asyncio(loop_scope="module")
ROOT = Authority("Root")
SHOP = Authority("Melt shop", ROOT)
LEVEL2 = SHOP.issue("level2")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(tmp_path_factory):
    """It shows its issuer's certificate after its own."""
    folder, secured = tmp_path_factory.mktemp("server"), Server()
    await secured.init()
    await secured.set_application_uri("urn:level2")
    await secured.load_certificate(saved(folder / "own.pem", LEVEL2))
    await secured.load_private_key(saved_key(folder / "key.pem", rsa_key("peer")))
    secured.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
    async with running(secured):
        for endpoint in secured.iserver.endpoints:
            endpoint.ServerCertificate += der(SHOP.certificate)
        yield secured


async def test_a_server_is_believed_through_its_authority_until_that_revokes_it(plc, tmp_path):
    def trusting(*signed):
        settings = plc.settings(heat={}) | {"server_certificate": saved(tmp_path / "ca", *signed)}
        return Listener(source_for(settings, state=tmp_path))

    await plc.write(heat="7")
    async with trusting(ROOT.certificate, ROOT.revoke()) as heard:
        await heard.shows("heat", "7")
    for trusted, says in [
        ([ROOT.certificate, SHOP.certificate, SHOP.revoke(LEVEL2)], "has been revoked"),
        ([Authority("Root").certificate], "is not trusted"),
    ]:
        async with trusting(*trusted) as heard:
            await heard.fails(says)
        assert heard.scans == []
