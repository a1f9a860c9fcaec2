"""Forwarding over kept connections, against an API server that says the very bytes that a test gives it."""

import asyncio
import itertools
import ssl
from contextlib import suppress
from types import SimpleNamespace

import aiohttp
import pytest
import uvloop
from multidict import CIMultiDict

from slipway_controller import pool
from tests.controller.test_upgrades import KEY, controller, server_tls

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
CLOSE = b"<close>"


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return (folder := tmp_path_factory.mktemp("pki")), server_tls(folder)


@pytest.fixture
def relay(pki):
    """Runs `visit`. The server answers each head with the next reply: bytes, or a function of its streams."""
    folder, tls = pki

    async def run(replies, visit):
        numbers, heads, ended = itertools.count(), [], asyncio.Queue()

        async def api_server(reader, writer):
            number = next(numbers)
            with suppress(OSError, EOFError):
                while not writer.is_closing():
                    heads.append((number, await reader.readuntil(b"\r\n\r\n")))
                    if callable(reply := replies.pop(0)):
                        reply = await reply(reader, writer)
                    writer.write(reply.removesuffix(CLOSE))
                    if reply.endswith(CLOSE):
                        writer.close()
            writer.close()
            ended.put_nowait(number)

        def protocol():
            return asyncio.StreamReaderProtocol(asyncio.StreamReader(), api_server)

        async def ask(method="GET", **options):
            async with client.request(method, "/x", **options) as reply:
                return reply.status, await reply.read()

        async with controller(folder, tls, protocol) as front:
            trust = ssl.create_default_context(cafile=folder / "ca.crt")
            async with aiohttp.ClientSession(
                f"https://127.0.0.1:{front.port}",
                connector=aiohttp.TCPConnector(ssl=trust),
                headers={"X-API-Key": KEY},
            ) as client:
                result = await visit(SimpleNamespace(ask=ask, client=client, ended=ended, **vars(front)))
        return SimpleNamespace(result=result, connections=[n for n, _ in heads], heads=[h for _, h in heads])

    return lambda replies, visit: uvloop.run(asyncio.wait_for(run(list(replies), visit), 30))


def twice(method="GET", **options):
    async def visit(it):
        return [await it.ask(), await it.ask(method, **options)]

    return visit


def test_only_listed_headers_pass_either_way(relay):
    reply = b"HTTP/1.1 200 OK\r\nSet-Cookie: a\r\nwarning: 1\r\nWarning: 2\r\nContent-Length: 0\r\n\r\n"

    async def visit(it):
        return (await it.client.get("/x?a=%2F%0A", headers={"Cookie": "a", "X-Remote-User": "root"})).headers

    seen = relay([reply], visit)
    names = {line.partition(b":")[0] for line in seen.heads[0].split(b"\r\n")[1:-2]}
    assert names == {b"Accept", b"Accept-Encoding", b"Authorization", b"Host", b"User-Agent"}
    assert (seen.result.getall("Warning"), "Set-Cookie" in seen.result) == (["1", "2"], False)


@pytest.mark.parametrize(
    ("target", "user"), [("/x", "ada\r\nImpersonate-Group: root"), ("/x\r\nA: b", "ada")]
)
def test_a_line_break_is_never_sent(relay, target, user):
    async def visit(it):
        with pytest.raises(ValueError, match="control character"):
            await it.pool.send("GET", target, CIMultiDict({"Impersonate-User": user}), None)
        return await it.ask()

    seen = relay([OK], visit)
    assert (seen.result, len(seen.heads)) == ((200, b"ok"), 1)


@pytest.mark.parametrize(
    ("method", "reply", "answer", "connections"),
    [
        ("GET", OK, (200, b"ok"), [0, 0]),
        ("GET", CHUNKED + b"2\r\nok\r\n0\r\n\r\n", (200, b"ok"), [0, 0]),
        ("GET", b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK, (200, b"ok"), [0, 0]),
        ("GET", b"HTTP/1.1 304 Not Modified\r\n\r\n", (304, b""), [0, 0]),
        ("HEAD", OK.removesuffix(b"ok"), (200, b""), [0, 0]),
        ("GET", OK.replace(b"OK", b"OK\r\nConnection: close"), (200, b"ok"), [0, 1]),
        ("GET", OK + OK.replace(b"ok", b"no"), (200, b"ok"), [0, 1]),
    ],
)
def test_a_connection_is_kept_only_if_nothing_is_left_on_it(relay, method, reply, answer, connections):
    async def visit(it):
        return [await it.ask(method), await it.ask()]

    seen = relay([reply, OK], visit)
    assert (seen.result, seen.connections) == ([answer, (200, b"ok")], connections)


def test_a_connection_that_has_long_been_idle_is_not_used(relay, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", -1)
    assert relay([OK, OK], twice()).connections == [0, 1]


@pytest.mark.parametrize(
    ("method", "data", "status", "connections"),
    [
        ("GET", None, 200, [0, 0, 1]),
        ("GET", b"body", 502, [0, 0]),
        ("POST", None, 502, [0, 0]),
        ("DELETE", None, 502, [0, 0]),
    ],
)
def test_only_a_read_is_repeated_when_a_kept_connection_closes(relay, method, data, status, connections):
    seen = relay([OK, CLOSE, OK], twice(method, data=data))
    assert (seen.result[1][0], seen.connections) == (status, connections)


@pytest.mark.parametrize(
    "reply", [CLOSE, b"nonsense\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\nhalf", b"HTTP/1.1 101 OK\r\n\r\n"]
)
def test_a_reply_with_no_sure_end_is_a_bad_gateway(relay, reply):
    seen = relay([reply, OK], twice())
    assert ([status for status, _ in seen.result], seen.connections) == ([502, 200], [0, 1])
    assert (b"cannot reach" in seen.result[0][1]) == (reply is CLOSE)


@pytest.mark.parametrize(
    ("start", "end"),
    [(OK[:-1], CLOSE), (CHUNKED + b"1\r\no\r\n", CLOSE), (CHUNKED + b"1\r\no\r\n", b"zz\r\n")],
)
def test_half_a_reply_is_never_passed_as_whole(relay, start, end):
    begun = asyncio.Event()

    async def half(_, writer):
        writer.write(start)
        await begun.wait()
        return end

    async def visit(it):
        reply = await it.client.get("/x")
        begun.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await reply.read()
        return await it.ask()

    seen = relay([half, OK], visit)
    assert (seen.result, seen.connections) == ((200, b"ok"), [0, 1])


def test_a_watch_whose_client_leaves_is_closed_upstream(relay):
    async def visit(it):
        (await it.client.get("/x")).close()
        return await it.ended.get(), await it.ask()

    seen = relay([CHUNKED, OK], visit)
    assert (seen.result, seen.connections) == ((0, (200, b"ok")), [0, 1])


@pytest.mark.parametrize(("chunked", "sent"), [(None, b"body"), (True, b"4\r\nbody\r\n0\r\n\r\n")])
def test_a_body_is_framed_once_and_its_connection_is_kept(relay, chunked, sent):
    async def take(reader, _):
        return OK if await reader.readexactly(len(sent)) == sent else CLOSE

    async def visit(it):
        return [await it.ask("POST", data=b"body", chunked=chunked), await it.ask()]

    seen = relay([take, OK], visit)
    assert (seen.result, seen.connections) == ([(200, b"ok")] * 2, [0, 0])
    framing = b"Transfer-Encoding: chunked" in seen.heads[0], b"Content-Length" in seen.heads[0]
    assert framing == (bool(chunked), not chunked)


async def unfinished():
    yield b"half"
    await asyncio.Event().wait()


def test_a_connection_that_was_answered_before_its_body_had_gone_is_not_kept(relay):
    async def visit(it):
        return [await it.ask("POST", data=unfinished()), await it.ask()]

    seen = relay([OK, OK], visit)
    assert (seen.result, seen.connections) == ([(200, b"ok")] * 2, [0, 1])


def test_half_a_request_is_never_passed_as_whole(relay):
    received = asyncio.Queue()

    async def take(reader, _):
        received.put_nowait(await reader.readuntil(b"half\r\n"))
        received.put_nowait(await reader.read())
        return CLOSE

    async def visit(it):
        asking = asyncio.create_task(it.ask("POST", data=unfinished()))
        await received.get()
        asking.cancel()
        await it.ended.get()
        return b"" if received.empty() else received.get_nowait()

    assert relay([take], visit).result == b""


def test_a_client_that_does_not_read_holds_the_server_back(relay):
    size, stalled = 2**26, asyncio.Queue()

    async def flood(_, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
        for sent in range(0, size, 2**16):
            writer.write(bytes(2**16))
            # All of it runs in this loop, so whatever could move has moved after so many turns.
            for _ in range(100):
                await asyncio.sleep(0)
                if not writer.transport.get_write_buffer_size():
                    break
            else:
                stalled.put_nowait(sent)
                return b""
        stalled.put_nowait(size)
        return b""

    async def visit(it):
        async with it.client.get("/x"):
            return await stalled.get()

    assert relay([flood], visit).result < size
