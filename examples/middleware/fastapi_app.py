"""uvicorn fastapi_app:app --port 3000"""

import os

from fastapi import FastAPI

from penstock import RateLimit

app = FastAPI()
# Behind a proxy, also give uvicorn --forwarded-allow-ips, or all clients count as one.
app.middleware("http")(
    RateLimit(
        url=os.environ.get("PENSTOCK_URL", "http://127.0.0.1:8081"),
        token=os.environ.get("PENSTOCK_TOKEN", ""),
        limits=["per-ip"],
        timeout=float(os.environ.get("PENSTOCK_TIMEOUT", 0.25)),
    )
)


@app.get("/")
async def hello() -> dict[str, str]:
    return {"hello": "world"}
