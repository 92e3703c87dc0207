"""FastAPI middleware that asks Penstock's /v1/check before each request. It needs httpx."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import httpx
from fastapi import Request, Response

COPIED_HEADERS = ("retry-after", "ratelimit", "x-ratelimit")
# Over a limit or banned, blocked, and a limit with `on_failure: deny` whose store is down.
REFUSALS = (429, 403, 503)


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
        self._client = httpx.AsyncClient(headers={"penstock-token": self.token}, timeout=None, trust_env=False)
        self._failing = False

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
        """Penstock's decision, or None if it gives none."""
        try:
            asking = self._client.post(f"{self.url}/v1/check", json={"limits": self.limits, "key": key})
            answer = await asyncio.wait_for(asking, self.timeout)
            body = answer.json()
            is_decision = (answer.is_success or answer.status_code in REFUSALS) and "allowed" in body
            # 413 is a key that is too long, which must not get a client past its limit.
            if not is_decision and answer.status_code != 413:
                raise ValueError(f"{answer.status_code} {body}")
        except (httpx.HTTPError, asyncio.TimeoutError, ValueError) as error:
            if not self._failing:
                logging.warning("Penstock gave no decision, so requests pass unlimited: %r", error)
            self._failing = True
            return None
        self._failing = False
        return answer
