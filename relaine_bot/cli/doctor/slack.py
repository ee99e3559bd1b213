"""Checks of the Slack app, and of the channels and people that `relaine.toml` names. They only read."""

from collections.abc import Iterable
from difflib import get_close_matches

import aiohttp
from yarl import URL

from relaine_bot.cli.doctor.findings import Findings
from relaine_bot.cli.doctor.views import check_views
from relaine_bot.domain import EVERYONE, Directory
from relaine_bot.domain.people import DirectoryUnavailable, Standing, is_group, people_in
from relaine_bot.errors import SettingsError
from relaine_bot.policy.rulebook import Config
from relaine_bot.policy.rules import Rule
from relaine_bot.settings import Settings
from relaine_bot.slack.directory import SlackDirectory
from relaine_bot.slack.manifest import EVENTS_PATH, OPTIONAL_SCOPES, TALK
from relaine_bot.slack.transport import connection
from relaine_bot.slack.transport.web_api import WebApi, new_session

_STANDINGS = {
    Standing.GUEST: "is a guest",
    Standing.BOT: "is a bot",
    Standing.OUTSIDER: "is not in this workspace",
    Standing.DEACTIVATED: "has been deactivated",
}


async def check_slack(settings: Settings, config: Config | None, findings: Findings) -> None:
    async with new_session() as session:
        directory = None
        with findings.checking("token"):
            token = connection.require_token("SLACK_BOT_TOKEN", settings.slack_bot_token)
            api = WebApi(token, settings.slack_api_url, session)
            identity, scopes = await connection.authenticate(api)
            findings.add("token", "ok", f"Slack takes SLACK_BOT_TOKEN, for the workspace {identity.team}.")
            directory = SlackDirectory(api, identity)
        if directory is None or scopes is None:
            findings.add("scopes", "skipped", "Slack has not said which were granted.")
        else:
            with findings.checking("scopes"):
                connection.require_scopes(scopes)
                _check_optional_scopes(scopes, findings)
        if directory is None:
            findings.add("views", "skipped", "This needs a working SLACK_BOT_TOKEN.")
        else:
            await check_views(api, identity.bot_user, config, findings)
        with findings.checking("socket"):
            await _check_socket(settings, session, findings)
        for check, examine in (("channels", _check_channels), ("people", _check_people)):
            if directory is None or config is None:
                needs = "a working SLACK_BOT_TOKEN and a valid relaine.toml"
                findings.add(check, "skipped", f"This needs {needs}.")
                continue
            try:
                await examine(config, directory, findings)
            except DirectoryUnavailable:
                advice = "Mend the scopes, or try again shortly."
                findings.add(check, "failed", f"Slack would not list them. {advice}")


def _check_optional_scopes(granted: set[str], findings: Findings) -> None:
    unheard = {event: needs for event, needs in TALK.items() if needs[0] not in granted}
    for event, (scope, what) in unheard.items():
        advice = (
            f"Add that scope and the {event} event, as in `relaine manifest`, then install the app again."
        )
        findings.add("scopes", "warning", f"Without {scope}, {what} gets no answer. {advice}")
    if lacking := [scope for scope in OPTIONAL_SCOPES if scope not in granted]:
        effect = "a card that Slack posts twice keeps its buttons until one is clicked"
        advice = "Add them under OAuth & Permissions, then install the app again."
        findings.add("scopes", "warning", f"Without {', '.join(lacking)}, {effect}. {advice}")
    elif not unheard:
        events = f"Slack does not list its events: messages are answered only with {' and '.join(TALK)}."
        findings.add("scopes", "ok", f"The app has every scope that it needs. {events}")


async def _check_socket(settings: Settings, session: aiohttp.ClientSession, findings: Findings) -> None:
    if connection.signing_secret(settings.slack_app_token, settings.slack_signing_secret):
        proof = f"Only Slack can prove SLACK_SIGNING_SECRET, by verifying the Request URL, {EVENTS_PATH}."
        findings.add("socket", "skipped", f"This is HTTP mode. {proof}")
        return
    token = connection.require_token("SLACK_APP_TOKEN", settings.slack_app_token)
    api = WebApi(token, settings.slack_api_url, session)
    # Slack would send some of a running bot's payloads down an open socket, so the ticket is never used.
    origin = URL(await connection.socket_url(api)).origin()
    try:
        async with session.head(origin, proxy=api.client.proxy):
            findings.add("socket", "ok", f"Slack takes SLACK_APP_TOKEN, and {origin.host} can be reached.")
    except (aiohttp.ClientError, TimeoutError) as error:
        raise SettingsError(
            f"Slack takes SLACK_APP_TOKEN, but {origin.host} cannot be reached ({type(error).__name__}). "
            "Let this machine connect to it, through the firewall or HTTPS_PROXY."
        ) from error


async def _check_channels(config: Config, directory: Directory, findings: Findings) -> None:
    keys = ("approvals_channel", "audit_channel")
    named = {f"workspace.{key}": getattr(config.workspace, key) for key in keys}
    named |= {f"channel of rule {n}": rule.channel for n, rule in enumerate(config.rules, 1) if rule.channel}
    for key, name in named.items():
        if name is None:
            findings.add("channels", "skipped", f"{key} is not set.")
        elif await directory.channel_id(name):
            findings.add("channels", "ok", f"Relaine is in {name}.")
        else:
            advice = "Check its spelling, then type /invite @Relaine in that channel."
            findings.add("channels", "failed", f"Relaine is not in {name}, the {key}. {advice}")


async def _check_people(config: Config, directory: Directory, findings: Findings) -> None:
    if not config.people:
        findings.add("people", "skipped", "No users or user groups are named.")
    for name in config.people:
        if is_group(name):
            await _check_group(name, directory, findings)
        elif (standing := (await directory.person(name)).standing) is Standing.MEMBER:
            findings.add("people", "ok", f"{name} is a full member.")
        elif standing is Standing.GUEST and not any(
            name in (*_named(rule), *(rule.requesters or ())) for rule in config.rules
        ):
            findings.add("people", "ok", f"{name} is a guest, who may audit but not decide.")
        else:
            advice = "Name a full member by the id under Copy member ID in their profile."
            findings.add("people", "failed", f"{name} {_STANDINGS[standing]}. {advice}")
    for number, rule in enumerate(config.rules, 1):
        if rule.effect != "review" or EVERYONE in _named(rule):
            continue
        able = await _members(await people_in(_named(rule), directory), directory, enough=rule.quorum + 1)
        if able < rule.quorum:
            cause = f"Rule {number} has quorum = {rule.quorum}, but its full members number {able}."
            findings.add("people", "failed", f"{cause} Name more approvers, or lower the quorum.")
        elif able == rule.quorum and not rule.self_approval:
            cause = f"Rule {number} needs every one of its approvers, so what one of them asks for or edits"
            findings.add("people", "warning", f"{cause} can never be approved. Name one more.")


async def _check_group(name: str, directory: Directory, findings: Findings) -> None:
    groups = await directory.groups()
    if name not in groups:
        close = get_close_matches(name, groups, n=1)
        advice = (
            f"Did you mean {close[0]}?" if close else "Groups need a paid plan. Name a person by their id."
        )
        findings.add("people", "failed", f"There is no user group {name}. {advice}")
    elif members := groups[name].members:
        findings.add("people", "ok", f"{name} exists (members: {len(members)}).")
    else:
        findings.add("people", "failed", f"{name} has nobody in it. Add people to it in Slack.")


def _named(rule: Rule) -> tuple[str, ...]:
    return rule.approvers + rule.escalate_to


async def _members(users: Iterable[str], directory: Directory, *, enough: int) -> int:
    """Stops at `enough`, since each person is one call to Slack."""
    count = 0
    for user in sorted(users):
        count += (await directory.person(user)).standing is Standing.MEMBER
        if count == enough:
            break
    return count
