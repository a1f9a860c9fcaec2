"""Forwards an authenticated request to the API server, streaming both ways."""

import asyncio
from collections.abc import Callable

from aiohttp import ClientPayloadError, StreamReader, web
from multidict import CIMultiDict

from slipway_controller.auth import Caller
from slipway_controller.tunnel import can_tunnel, tunnel
from slipway_controller.upstream import FAILURES, Upstream

# Headers are copied from these lists alone, so nothing that a client sends can name or hide an identity.
_TO_UPSTREAM = (
    "Accept",
    "Accept-Encoding",
    "Content-Type",
    "Content-Encoding",
    "Content-Length",
    "If-None-Match",
    "User-Agent",
)
_TO_CLIENT = {
    "audit-id", "cache-control", "content-encoding", "content-length", "content-type", "etag", "expires",
    "last-modified", "location", "retry-after", "vary", "warning",
}  # fmt: skip


def status(code: int, reason: str, message: str) -> web.Response:
    """A refusal in the form that Kubernetes' clients know how to print."""
    body = {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    }
    return web.json_response(body, status=code)


async def forward(
    upstream: Upstream,
    request: web.BaseRequest,
    caller: Caller,
    answered: Callable[[int], None],
    *,
    last: bool = False,
) -> web.StreamResponse:
    """`last` tells the client that its connection ends with this reply."""
    headers = _headers(upstream, request, caller)
    if "Upgrade" not in request.headers:
        return await _relay(upstream, request, headers, answered, last)
    if not can_tunnel(request):
        return status(400, "BadRequest", "zop-system upgrades only to WebSocket and SPDY, without a body")
    try:
        return await tunnel(upstream, request, headers, answered)
    except (OSError, EOFError, ValueError, asyncio.LimitOverrunError) as error:
        return status(502, "ServiceUnavailable", f"zop-system could not upgrade the connection: {error}")


async def _relay(
    upstream: Upstream,
    request: web.BaseRequest,
    headers: CIMultiDict[str],
    answered: Callable[[int], None],
    last: bool,
) -> web.StreamResponse:
    body = request.content if request.body_exists else None
    try:
        reply = await upstream.pool.send(request.method, request.raw_path, headers, body)
    except ClientPayloadError as error:
        return status(502, "ServiceUnavailable", f"zop-system reached the API server, but {error}")
    except FAILURES as error:
        return status(502, "ServiceUnavailable", f"zop-system cannot reach the API server: {error}")
    try:
        answered(code := reply.status)
        passed = [(name, value) for name, value in reply.headers.items() if name.lower() in _TO_CLIENT]
        if reply.content.is_eof():
            # All of it has come, so head and body can leave in one write.
            return web.Response(status=code, headers=passed, body=reply.content.read_nowait())
        response = web.StreamResponse(status=code, headers=passed)
        if last:
            response.force_close()
        await _stream(reply.content, request, response)
        return response
    finally:
        upstream.pool.release(reply)


async def _stream(content: StreamReader, request: web.BaseRequest, response: web.StreamResponse) -> None:
    try:
        await response.prepare(request)
        while not content.at_eof():
            # No variable holds the chunk, or every idle watch would keep its last one.
            await response.write(await content.readany())
    except FAILURES:
        # Ending the body properly would pass half a reply off as a whole one.
        if request.transport:
            request.transport.abort()


def _headers(upstream: Upstream, request: web.BaseRequest, caller: Caller) -> CIMultiDict[str]:
    headers = CIMultiDict([(name, request.headers[name]) for name in _TO_UPSTREAM if name in request.headers])
    headers.update(upstream.authorization())
    if caller.user:
        headers["Impersonate-User"] = caller.user
        headers.extend(("Impersonate-Group", group) for group in caller.groups)
        if caller.user != caller.who:
            # So that the cloud's own audit log also says who acted as the deployer.
            headers["Impersonate-Extra-Slipway"] = caller.who
    return headers
