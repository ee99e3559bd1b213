"""Checks of the model and of Relaine's own listener."""

import httpx

from relaine_bot.api.server import listen
from relaine_bot.cli.doctor.findings import Findings
from relaine_bot.cli.reading import model_availability
from relaine_bot.errors import SettingsError
from relaine_bot.settings import Settings

_ANSWER_SECONDS = 5.0
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_REMEDIES = {
    "slack": "it has no connection to Slack, and its log says why under slack_disconnected",
    "database": "it cannot write to its database",
    "log": "its audit log is broken, and relaine verify says where",
}


async def check_model(settings: Settings, findings: Findings) -> None:
    """A missing model is only a warning, since the bot runs without one."""
    with findings.checking("model"):
        availability = await model_availability(settings)
        if availability == "ready":
            findings.add("model", "ok", f"Ollama has {settings.model}.")
            return
        cause = (
            f"Ollama does not have {settings.model}. Run: ollama pull {settings.model}"
            if availability == "missing"
            else "Ollama cannot be reached. Start it (ollama serve), or correct OLLAMA_HOST."
        )
        findings.add("model", "warning", f"Only the quick syntax will be read. {cause}")


async def check_listener(settings: Settings, findings: Findings) -> None:
    address = f"{settings.host}:{settings.port}"
    try:
        listen(settings.host, settings.port).close()
    except SettingsError as taken:
        troubles = await _troubles_of_running_bot(settings)
        if troubles is None:
            findings.add("listener", "failed", str(taken))
        elif troubles:
            findings.add("listener", "failed", f"Relaine is running on {address}, but {'; '.join(troubles)}.")
        else:
            findings.add("listener", "ok", f"Relaine is running on {address}, and is ready.")
    else:
        findings.add("listener", "ok", f"{address} is free.")


async def _troubles_of_running_bot(settings: Settings) -> list[str] | None:
    """None unless it is Relaine that holds the port."""
    try:
        host = _EVERY_ADDRESS.get(settings.host, settings.host)
        url = httpx.URL(scheme="http", host=host, port=settings.port, path="/readyz")
        async with httpx.AsyncClient(timeout=_ANSWER_SECONDS, trust_env=False) as client:
            readiness = (await client.get(url)).json()
        return [remedy for part, remedy in _REMEDIES.items() if readiness[part] != "ok"]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError):
        return None
