"""Checks of each declared action: what it takes from the environment, and what it can try with no effect."""

import json
from pathlib import Path

from relaine_bot.actions.runners import declare
from relaine_bot.actions.surroundings import VARIABLE, Surroundings
from relaine_bot.cli.doctor.findings import Findings
from relaine_bot.policy.file import naming_the_line, read_config
from relaine_bot.policy.rulebook import Config
from relaine_bot.settings import environment

_OURS = "relaine."
_TAKE_VARIABLES = {"url", "headers", "database", "command", "env", "preview"}


async def check_actions(config: Config, path: Path, findings: Findings, demo_flag: str = "") -> None:
    text, around = read_config(path), Surroundings(environment(), path.absolute().parent)
    for name, declared in config.actions.items():
        if name.casefold().startswith(_OURS):
            advice = f"Names that begin with {_OURS} are kept for Relaine's own actions. Rename it."
            findings.add("actions", "warning", f"actions.{name}: {advice}")
        action, is_ready = declare(name, declared, around), False
        with findings.checking("secrets"), naming_the_line(text, path, name):
            action.check_secrets()
            is_ready = True
            written = json.dumps(declared.model_dump(mode="json", include=_TAKE_VARIABLES))
            if variables := dict.fromkeys(VARIABLE.findall(written)):
                findings.add("secrets", "ok", f"actions.{name} has {', '.join(variables)}.")
        if is_ready and action.runner != "agent":
            with findings.checking("actions"), naming_the_line(text, path, name):
                await action.check()
                advice = f"To see what it would do: relaine actions test {name} JSON{demo_flag}"
                findings.add("actions", "ok", f"actions.{name} ({action.runner}) is sound. {advice}")
