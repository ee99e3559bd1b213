"""Routes for whatever supervises the process."""

from fastapi import APIRouter


def operations_routes() -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The process is running and its event loop answers."""
        return {"status": "ok"}

    return router
