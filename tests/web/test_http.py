"""The server as a monitoring system, a careless client and a foreign site meet it."""

import contextlib
import signal
import socket
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from support import until

TAG = "LF1.Temperature"


def scraped(gateway, name, tag=TAG):
    """The samples of one metric for one tag, by their quality label."""
    status, _, text = gateway.get("metrics")
    families = text_string_to_metric_families(text) if status == 200 else ()
    return {
        sample.labels.get("quality"): sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"meltgate_{name}" and sample.labels.get("tag") == tag
    }


def health(gateway):
    return gateway.get("healthz")[::2]


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60)


async def test_metrics_and_health_follow_the_tags_and_give_no_bad_number(staged):
    async with staged() as gateway:
        gateway.cue(1, heat="7", bath_c=1600)
        await until(lambda: scraped(gateway, "tag_value") == {"good": 1600})
        assert scraped(gateway, "tag_low") == {"good": 1595}
        assert scraped(gateway, "tag_value", "LF1.EnergyToTarget") == {"good": 0}
        assert scraped(gateway, "tag_value", 'Yard.Odd"Name\\') == {"good": 3}
        await until(lambda: health(gateway) == (200, "healthy\n"))

        gateway.cue(2, doubt_on="why")
        await until(lambda: scraped(gateway, "tag_value") == {"uncertain": 1600})

        gateway.process.send_signal(signal.SIGUSR2)
        await until(lambda: health(gateway) == (503, "the gateway is not answering\n"))
        assert gateway.get("metrics")[0] == gateway.get("data/live")[0] == 503
        (gateway.folder / "thaw").touch()
        await until(lambda: health(gateway)[0] == 200)

        gateway.cue(3, cut_on=1)
        await until(lambda: scraped(gateway, "tag_quality") == {None: 2})
        assert scraped(gateway, "tag_value") == scraped(gateway, "tag_high") == {}
        assert scraped(gateway, "tag_reason_code") == {None: 4}
        lost = "not healthy\nthe source cues is lost: the cable is cut\n"
        await until(lambda: health(gateway) == (503, lost))


async def test_it_serves_only_its_own_files_read_only_and_to_its_own_name(staged):
    async with staged() as gateway:
        assert gateway.page.startswith("http://127.0.0.1:")
        status, headers, text = gateway.get("")
        assert (status, text[:15]) == (200, "<!doctype html>")
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert gateway.get("", "HEAD")[::2] == (200, "")
        for host in ("localhost:8080", "127.0.0.1", "[::1]:80"):
            assert gateway.get("", Host=host)[0] == 200
        for host in ("plant.example", "localhost.example", "127.0.0.1.example", "[::2]"):
            assert gateway.get("data/live", Host=host)[0] == 421
        for method in ("POST", "PUT", "DELETE"):
            assert gateway.get("data/live", method)[0] == 405
        for path in (
            "static/../routes.py",
            "stations/LF9",
            "heats/9",
            "data/heat?id=9",
            "data/spectrum?id=LF1",
            "data/heat?id=%FF",
        ):
            assert gateway.get(path)[0] == 404
        for query in ("from=noon", "to=nan", "from=9&to=8", "hours=-1"):
            assert gateway.get(f"data/shift?{query}")[0] == 400
        assert gateway.get("", Padding="y" * 17_000)[0] == 431

        with contextlib.ExitStack() as stack:
            idle = [stack.enter_context(connect(gateway.page)) for _ in range(100)]
            idle[-1].sendall(b"GET / HTTP/1.1\r\nHost: loc")
            gateway.cue(1, heat="7", bath_c=1600)
            await gateway.shows(TAG, 1600)
            await until(lambda: scraped(gateway, "tag_value") == {"good": 1600})
            assert idle[0].recv(1) == b""  # It is closed for its silence.
            stack.enter_context(connect(gateway.page))
            await gateway.stop()
    assert gateway.process.returncode == 0
    assert "Traceback" not in gateway.log


async def test_a_port_in_use_is_named(staged):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        gateway = staged(web={"port": taken.getsockname()[1]})
        assert "change [web]" in await gateway.command("run", status=2)


async def test_a_port_that_was_only_remembered_is_given_up_if_it_is_taken(staged):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        gateway, port = staged(), taken.getsockname()[1]
        gateway.state.mkdir()
        (gateway.state / "web-port").write_text(f"{port}\n")
        async with gateway:
            assert gateway.get("")[0] == 200
            kept = int((gateway.state / "web-port").read_text())
            assert kept == urlsplit(gateway.page).port != port
