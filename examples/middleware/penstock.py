"""FastAPI middleware that asks Penstock's /v1/check before each request. It needs httpx."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import httpx
from fastapi import Request, Response

COPIED_HEADERS = ("retry-after", "ratelimit", "x-ratelimit")
# Without a decision these mean overload, as a 5xx does. Any other status means a mistake in the options.
BUSY = (408, 429)


def parse_object(answer: httpx.Response) -> dict[str, Any]:
    """Empty if the body is not a JSON object."""
    try:
        body = answer.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def client_address(request: Request) -> str:
    return request.client.host if request.client else "unknown"


@dataclass
class RateLimit:
    """Add it with `app.middleware("http")(RateLimit(...))`."""

    url: str  # The `api` listener.
    limits: list[str]
    token: str = field(default="", repr=False)
    key: Callable[[Request], str | None] = client_address  # Whom to count.
    timeout: float = 0.25  # Seconds.

    def __post_init__(self) -> None:
        if not self.url.startswith(("http://", "https://")):
            raise ValueError("Penstock's url must begin with http:// or https://")
        # A token that was read from a file may end in a newline, which no header can hold.
        self._client = httpx.AsyncClient(headers={"penstock-token": self.token.strip()}, timeout=None, trust_env=False)
        self._next_warning = 0.0

    async def __call__(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        answer = await self._check(self.key(request) or client_address(request))
        if answer is None:
            return await call_next(request)
        if answer.is_success:
            await asyncio.sleep(answer.json()["delay"])
            response = await call_next(request)
        else:
            response = Response(answer.content, answer.status_code, media_type="application/problem+json")
        for name, value in answer.headers.items():
            if name.startswith(COPIED_HEADERS):
                response.headers[name] = value
        return response

    async def _check(self, key: str) -> httpx.Response | None:
        """Penstock's decision, or None if it is away. Raises if the check itself is wrong."""
        try:
            asking = self._client.post(f"{self.url}/v1/check", json={"limits": self.limits, "key": key})
            answer = await asyncio.wait_for(asking, self.timeout)
        except (httpx.HTTPError, asyncio.TimeoutError) as error:
            self._warn_of_outage(repr(error))
            return None
        status, body = answer.status_code, parse_object(answer)
        # 413 is a key that is too long, which must not get a client past its limit.
        if "allowed" in body or status == 413:
            return answer
        if status >= 500 or status in BUSY:
            self._warn_of_outage(f"{status} {body.get('detail', '')}")
            return None
        raise RuntimeError(f"Penstock rejected the check: {status} {body.get('detail', 'is url its api listener?')}")

    def _warn_of_outage(self, cause: str) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + 60
            logging.warning("Penstock gave no decision, so requests pass unlimited: %s", cause)
