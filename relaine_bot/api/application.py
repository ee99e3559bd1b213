"""The HTTP application: the routes for agents, and those for operations."""

from collections.abc import Callable

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from relaine_bot.api.admission import Admission, bearer
from relaine_bot.api.lookups import add_lookup_routes
from relaine_bot.api.parcels import add_parcel_routes
from relaine_bot.api.problems import documented, problem_for
from relaine_bot.api.proposals import add_asking_routes, add_running_routes
from relaine_bot.api.questions import add_question_routes
from relaine_bot.gate.assembly import Gate
from relaine_bot.settings import Settings


def application(
    gate: Gate, settings: Settings, built_in: Callable[[APIRouter, Gate], None], *other_routes: APIRouter
) -> FastAPI:
    http = FastAPI(
        title="Relaine",
        version="1",
        summary="An agent can propose, wait, claim, report and withdraw. No route approves.",
        # Their pages would load scripts from another site.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=_name,
    )
    for_agents = APIRouter(
        prefix="/v1",
        tags=["agents"],
        route_class=Admission(gate, settings.agent_rate).route_class(),
        dependencies=[Depends(bearer)],
        responses=documented(400, 401, 413, 422, 429, 503),
        generate_unique_id_function=_name,
    )
    for add_routes in (
        add_asking_routes,
        add_question_routes,
        add_parcel_routes,
        add_running_routes,
        add_lookup_routes,
        built_in,
    ):
        add_routes(for_agents, gate)

    async def answer(request: Request, error: Exception) -> Response:
        response = problem_for(error)
        # Starlette's own `Allow` names only the first route of a path.
        if response.status_code == 405 and (methods := _methods(for_agents, request.url.path)):
            response.headers["Allow"] = ", ".join(methods)
        return response

    for kind in (HTTPException, RequestValidationError, Exception):
        http.add_exception_handler(kind, answer)
    # To include them would build each a second time, while the first request waits.
    http.router.routes.extend(for_agents.routes)
    for routes in other_routes:
        http.include_router(routes)
    return http


def _name(route: APIRoute) -> str:
    return route.name


def _methods(router: APIRouter, path: str) -> list[str]:
    routes = (route for route in router.routes if isinstance(route, APIRoute))
    matching = (route for route in routes if route.path_regex.match(path))
    return sorted(method for route in matching for method in route.methods or ())
