"""Downloads for a command from a registry that redirects to a shared storage host, which then need not be allowed.

A tunnel hides its redirects. So the command asks the proxy in plain HTTP, and the proxy fetches over TLS.
"""

from http import HTTPStatus

from .http import Exchange

TIMEOUT_SECONDS = 120


async def relay(url: str, exchange: Exchange) -> None:
    """Sends nothing of the command's but the address."""
    import httpx2

    has_begun = False
    try:
        async with (
            httpx2.AsyncClient(follow_redirects=True, timeout=TIMEOUT_SECONDS) as client,
            client.stream("GET", url) as response,
        ):
            has_begun = True
            await exchange.stream(response.status_code, response.aiter_bytes())
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        if not has_begun:  # otherwise the command sees that the answer is cut off
            exchange.answer(HTTPStatus.BAD_GATEWAY, f"{url} cannot be fetched: {error}\n".encode(), "text/plain")
