"""Checks of what Relaine keeps: `relaine.toml`, the keys and the database."""

import os
import shlex
from difflib import get_close_matches
from pathlib import Path

from relaine_bot.built_in import load_rulebook, require_public_url, rulebook_of
from relaine_bot.cli.doctor.findings import Findings
from relaine_bot.cli.pausing import how_to_lift
from relaine_bot.domain import EVERYONE, glob_matches
from relaine_bot.domain.pauses import pauses_in
from relaine_bot.errors import SettingsError
from relaine_bot.evidence import BrokenLog, Role
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.installation import among_peers, connector, open_for_reading
from relaine_bot.ledger.following import follow_log, read_kept_head
from relaine_bot.ledger.memory import Memory
from relaine_bot.policy.conditions import params_named, takes_a_pattern_from_params
from relaine_bot.policy.file import config_path
from relaine_bot.policy.rulebook import Config, Rulebook
from relaine_bot.policy.rules import Rule
from relaine_bot.settings import Settings, environment
from relaine_bot.slack.passkeys.routes import PATH as PASSKEY_PATH
from relaine_bot.store.copy import is_empty
from relaine_bot.store.reading import connected

_FOR_OTHERS = 0o077


def check_config(settings: Settings, findings: Findings) -> Config | None:
    config, path = None, config_path(settings.config)
    with findings.checking("config"):
        config = (rulebook := load_rulebook(path)).config
        counts = f"rules: {len(config.rules)}, actions: {len(config.actions)}, budgets: {len(config.budgets)}"
        absent = "There is no relaine.toml, so any full member decides a task and all else is denied."
        findings.add("config", "ok", f"{path} is valid ({counts})." if path else absent)
        _check_reach(rulebook, findings)
        _check_conditions(rulebook, findings)
    if config and any(rule.passkey for rule in config.rules):
        with findings.checking("passkeys"):
            require_public_url(rulebook, settings)
            address = f"{settings.origin(settings.port)}{PASSKEY_PATH}"
            findings.add("passkeys", "ok", f"Links lead to {address}. Open it on a phone to check the route.")
    if (env := Path(".env")).is_file() and env.stat().st_mode & 0o007:
        findings.add("secrets", "warning", "Other users of this machine can read .env. Run: chmod 600 .env")
    return config


def _check_reach(rulebook: Rulebook, findings: Findings) -> None:
    """A rule that never decides is valid, but is seldom what was meant."""
    known, config = list(rulebook.actions), rulebook.config
    for number, rule in enumerate(config.rules, 1):
        earlier = (n for n, other in enumerate(config.rules[: number - 1], 1) if _hides(other, rule))
        if first := next(earlier, None):
            advice = f"Rule {number} never decides, because rule {first} matches first. Move it above that."
            findings.add("config", "warning", advice)
        elif not any(glob_matches(rule.action, name) for name in known):
            # An agent may bring an action that the file does not declare, so only a near miss is suspect.
            for close in get_close_matches(rule.action, known, n=1, cutoff=0.85):
                advice = f"Rule {number} is for {rule.action}, which is not declared. Did you mean {close}?"
                findings.add("config", "warning", advice)


def _check_conditions(rulebook: Rulebook, findings: Findings) -> None:
    """Only a warning, since a call may bring a parameter, or an action, that the file does not describe."""
    for number, rule in enumerate(rulebook.config.rules, 1):
        covered = [spec for spec in rulebook.specs.values() if glob_matches(rule.action, spec.name)]
        known = sorted({name for spec in covered for name in spec.properties})
        for name in sorted(set(params_named(rule.when or "")) - set(known)):
            for close in get_close_matches(name, known, n=1, cutoff=0.75):
                advice = f"Rule {number} uses params.{name}, which is not declared. Did you mean {close}?"
                findings.add("config", "warning", advice)
        if takes_a_pattern_from_params(rule.when or ""):
            advice = f"Rule {number} takes a pattern from the call, which could hold Relaine up for minutes."
            findings.add("config", "warning", f"{advice} Give matches one in quotes.")


def _hides(earlier: Rule, later: Rule) -> bool:
    covers = not set(earlier.action + later.action) & set("?[") and glob_matches(earlier.action, later.action)
    is_for_them = not earlier.requesters or set(later.requesters or [EVERYONE]) <= set(earlier.requesters)
    return covers and is_for_them and earlier.when in (None, later.when) and earlier.effect != "allow"


def check_keys(settings: Settings, findings: Findings) -> None:
    folder = settings.keys_dir
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        advice = "Run this as the user that runs Relaine, or set RELAINE_DATA_DIR to a folder of its own."
        findings.add("keys", "failed", f"{nearest} is not a folder that this user can write in. {advice}")
        return
    if not folder.exists():
        findings.add("keys", "ok", f"There are none yet. The first start makes {folder}.")
        return
    with findings.checking("keys"):
        keyring = Keyring(folder)
        for role in Role:
            keyring.signer(role)
        findings.add("keys", "ok", f"{folder} holds a trusted key for each role.")
    if any(_is_exposed(path) for path in (folder, *folder.iterdir())):
        fix = f"Run: chmod -R go-rwx {shlex.quote(str(folder))}"
        findings.add("keys", "failed", f"Other users of this machine could read or replace the keys. {fix}")


def _is_exposed(path: Path) -> bool:
    """The public files may be read by anyone, but whoever can write them decides what is trusted."""
    return path.exists() and bool(path.stat().st_mode & (_FOR_OTHERS if path.suffix == ".key" else 0o022))


async def check_database(settings: Settings, config: Config | None, findings: Findings) -> None:
    with findings.checking("database"):
        if settings.database_url:
            # It refuses a pooler, as a start would.
            async with among_peers(settings):
                pass
        if await _is_new(settings):
            findings.add("database", "ok", "It holds nothing yet. The first start sets it up.")
            return
        async with open_for_reading(settings) as (database, keyring):
            memory, kept = Memory(keyring.trust.installation), (await read_kept_head(keyring.head_file)).tip
            async with database.read() as tables:
                try:
                    await follow_log(memory, tables, keyring.trust, kept)
                except BrokenLog as fault:
                    advice = "Nothing will run. See what relaine verify says, then restore a backup."
                    raise SettingsError(f"{fault} {advice}") from fault
        events = memory.tip.position
        findings.add("database", "ok", f"It answers, and its audit log is whole (events: {events}).")
        for pause in pauses_in(memory.settings):
            advice = how_to_lift(pause, settings)
            findings.add("pause", "warning", f"An operator has paused {pause}. {advice}")
        if config and not findings.has_failed("secrets", "webhooks"):
            await _check_replicas(settings, config, findings)


async def _check_replicas(settings: Settings, config: Config, findings: Findings) -> None:
    async with among_peers(settings) as peers:
        if await peers.any_holds_other_rules(rulebook_of(config, settings.config, environment()).hash):
            advice = (
                "A running Relaine holds different rules from this file's. Give every replica the same "
                "file and variables. If one could not take the file up, the audit channel says why."
            )
            findings.add("config", "warning", advice)


async def _is_new(settings: Settings) -> bool:
    has_keys = os.path.lexists(settings.keys_dir)
    if settings.database_url is None:
        return not (has_keys or os.path.lexists(settings.database_path))
    async with connected(connector(settings)) as connection:
        return not has_keys and await is_empty(connection)
