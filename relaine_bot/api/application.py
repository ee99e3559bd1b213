"""The HTTP application: the routes for agents, and those for operations."""

from fastapi import APIRouter, FastAPI

from relaine_bot.gate.assembly import Gate
from relaine_bot.settings import Settings


def application(gate: Gate, settings: Settings, *other_routes: APIRouter) -> FastAPI:
    http = FastAPI(title="Relaine", docs_url=None, redoc_url=None)
    for routes in other_routes:
        http.include_router(routes)
    return http
