"""Life under a proxy's path, and beside a web app on another origin."""

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from palmid.settings import Settings


def fit_in(app: FastAPI, settings: Settings) -> None:
    """Call this last, so that a page on another origin can read every error too."""
    if settings.root_path:
        app.add_middleware(Prefixed, prefix=settings.root_path)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-ID", "Content-Disposition"],
            allow_private_network=True,  # The origins are named, and palmid is often on a site's own network.
        )


class Prefixed:
    """Serves under `prefix`, whether or not the proxy takes it off the path."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"] = self._prefix
            if not scope["path"].startswith(f"{self._prefix}/"):
                scope["path"] = self._prefix + scope["path"]
        await self._app(scope, receive, send)
