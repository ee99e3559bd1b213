"""Checks of each webhook: its secrets, and what it has yet to take. Nothing is sent to it."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from relaine_bot.actions.surroundings import Surroundings
from relaine_bot.actions.webhooks import Webhook
from relaine_bot.cli.doctor.findings import Findings
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import timestamp
from relaine_bot.installation import open_for_reading
from relaine_bot.policy.file import check_webhook, read_config
from relaine_bot.policy.rulebook import Config
from relaine_bot.settings import Settings, environment
from relaine_bot.store.statistics import Owed

_LATE = timedelta(minutes=1)


async def check_webhooks(settings: Settings, config: Config, path: Path, findings: Findings) -> None:
    text, around = read_config(path), Surroundings(environment())
    for place, declared in enumerate(config.webhooks or ()):
        with findings.checking("webhooks"):
            check_webhook(text, path, place, Webhook(declared, around))
            label, owed = f"webhooks[{place + 1}] ({declared.name})", await _owed(settings, declared.name)
            if owed.failed or (owed.oldest and owed.oldest < timestamp(datetime.now(UTC) - _LATE)):
                backlog = f"events waiting: {owed.size}, failed: {owed.failed}, the oldest from {owed.oldest}"
                advice = "Check that it and Relaine are running. The log says why under will_retry."
                findings.add("webhooks", "warning", f"{label} is behind ({backlog}). {advice}")
            else:
                findings.add("webhooks", "ok", f"{label} has its secret, and nothing is overdue.")


async def _owed(settings: Settings, name: str) -> Owed:
    with suppress(RelaineError):  # The check of the database says so.
        async with open_for_reading(settings) as (database, _), database.read() as tables:
            return await tables.statistics.owed_to(name)
    return Owed(0, 0, None)
