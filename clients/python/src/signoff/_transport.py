"""Carries out a generator's HTTP exchanges, blocking or not, so that the protocol is written once."""

import functools
import ipaddress
import ssl
import threading
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import anyio
import anyio.to_thread
import httpx

from ._errors import SignoffError

T = TypeVar("T")


@dataclass(frozen=True)
class Exchange:
    path: str
    """What follows `/v1/`."""
    body: bytes | None
    """None for a GET."""
    timeout: float
    delay: float


Reply: TypeAlias = httpx.Response | httpx.RequestError
Steps: TypeAlias = Generator[Exchange, Reply, T]

_system_roots = functools.cache(ssl.create_default_context)


class Transport:
    """Keeps no connection between runs: a shared one would break across event loops and cross replies after a fork."""

    def __init__(self, url: str, token: str):
        try:
            base = httpx.URL(url.strip().rstrip("/") + "/v1/")
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise SignoffError("SIGNOFF_URL must be a URL that starts with http:// or https://")
        if not (token := token.strip()):
            raise SignoffError("SIGNOFF_TOKEN is not set; give it one of the daemon's agent tokens")
        if not token.isprintable():
            raise SignoffError("SIGNOFF_TOKEN holds a character that a token cannot have")
        self.origin = f"{base.scheme}://{base.netloc.decode()}"
        self._settings: dict[str, Any] = {
            "base_url": base,
            "headers": {"Authorization": f"Bearer {token}".encode(), "Content-Type": b"application/json"},
            # A proxy from the environment cannot reach this machine's daemon, and must not see its token.
            "trust_env": not _is_loopback(base.host),
        }

    def run(self, steps: Steps[T]) -> T:
        with httpx.Client(**self._settings, verify=_system_roots()) as http:
            try:
                exchange = next(steps)
                while True:
                    if exchange.delay:
                        time.sleep(exchange.delay)
                    try:
                        reply: Reply = http.send(_request(http, exchange))
                    except httpx.RequestError as error:
                        reply = error
                    exchange = steps.send(reply)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]

    async def run_async(self, steps: Steps[T]) -> T:
        async with httpx.AsyncClient(**self._settings, verify=_system_roots()) as http:
            try:
                exchange = next(steps)
                while True:
                    await anyio.sleep(exchange.delay)
                    try:
                        reply: Reply = await http.send(_request(http, exchange))
                    except httpx.RequestError as error:
                        reply = error
                    exchange = steps.send(reply)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]

    async def finish_async(self, steps: Steps[None]) -> None:
        """Runs in a thread that the process waits for, so that no cancellation or closing loop cuts it short."""
        thread = threading.Thread(target=self.run, args=[steps], name="signoff", daemon=False)
        thread.start()
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(thread.join)


def _request(http: httpx.Client | httpx.AsyncClient, exchange: Exchange) -> httpx.Request:
    method = "GET" if exchange.body is None else "POST"
    return http.build_request(method, exchange.path, content=exchange.body, timeout=exchange.timeout)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
