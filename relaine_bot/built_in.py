"""Joins the built-in action to the core, which does not know it."""

from collections.abc import Mapping
from pathlib import Path

from relaine_bot.errors import SettingsError
from relaine_bot.policy.file import DEFAULT_PATH, check_webhook, naming_the_line, parse_config, read_config
from relaine_bot.policy.rulebook import Config, Rulebook
from relaine_bot.settings import Settings
from relaine_bot.tasks.actions import TASK_ACTIONS
from relaine_bot.tasks.receipts import TaskKeeper
from relaine_bot.tasks.types import TASK_ACTION_NAMES

KEEPERS = (TaskKeeper(),)


def require_public_url(rulebook: Rulebook, settings: Settings) -> None:
    for number, rule in enumerate(rulebook.config.rules, 1):
        if rule.passkey and not settings.public_url:
            raise SettingsError(
                f"Rule {number} has passkey = true, which needs RELAINE_PUBLIC_URL. Set it to the https "
                "address at which approvers' browsers reach Relaine, and start Relaine again."
            )


def rulebook_of(config: Config, named: Path | None, environment: Mapping[str, str]) -> Rulebook:
    return Rulebook(config, TASK_ACTIONS, environment, (named or DEFAULT_PATH).absolute().parent)


def parse_rulebook(text: str, named: Path | None, environment: Mapping[str, str] | None = None) -> Rulebook:
    """Only what makes calls needs the `environment`, and with one the secrets in it are checked."""
    path = named or DEFAULT_PATH
    config = parse_config(text, path, TASK_ACTION_NAMES)
    rulebook = rulebook_of(config, named, environment or {})
    if environment is not None:
        for name in config.actions:
            with naming_the_line(text, path, name):
                rulebook.action(name).check_secrets()
        for place, webhook in enumerate(rulebook.webhooks.values()):
            check_webhook(text, path, place, webhook)
    return rulebook


def load_rulebook(named: Path | None, environment: Mapping[str, str] | None = None) -> Rulebook:
    return parse_rulebook(read_config(named), named, environment)
