"""`relaine agent`. It writes to the database itself, so it works whether or not the bot runs."""

import json
import sys
from collections.abc import AsyncIterator

from relaine_bot.cli.output import print_rows
from relaine_bot.domain.pauses import GLOB
from relaine_bot.domain.people import agent_name
from relaine_bot.domain.spelling import folded, slack_id
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.tokens import Tokens
from relaine_bot.installation import open_existing, open_for_reading, open_for_writing
from relaine_bot.settings import Settings

_AGENT_LINE = "{name:<20}  {status:<7}  {owner:<11}  {added_at:<24}  {actions}"
RENEW_TRUST = "Give the output of `relaine keys show` to auditors, and to agents as RELAINE_TRUST."


async def add_agent(typed: str, actions: list[str], owner: str | None, *, as_json: bool, demo: bool) -> None:
    name, globs, owner_id = checked_name(typed), _globs(actions), slack_id(owner or "", "UW")
    if owner is not None and owner_id is None:
        raise InvalidInput(
            f"--owner takes a Slack user id, such as U024BE7LH, and not {owner!r}. "
            "In Slack, open the person's profile and choose Copy member ID."
        )
    settings = Settings.load(demo=demo)
    is_new = not settings.keys_dir.exists()
    async with open_for_writing(settings) as (store, _):
        token = await Tokens(store).add(name, globs, owner_id)
    print(json.dumps({"name": name, "token": token}) if as_json else token)
    print(f"Added {name}. Give it this token as RELAINE_TOKEN. It cannot be shown again.", file=sys.stderr)
    if is_new and not demo:
        advice = "For the demo, add --demo."
        print(f"That began a new installation in {settings.data_dir}. {advice}", file=sys.stderr)


async def revoke_agent(typed: str, *, demo: bool) -> None:
    name, settings = checked_name(typed), Settings.load(demo=demo)
    async with open_existing(settings) as (store, _):
        key = await Tokens(store).revoke(name)
    print(f"Revoked {name}. Its open proposals stay open for people to decide.")
    if key:
        print(f"Its key {key.id} is revoked too. {RENEW_TRUST}")


async def print_agents(*, as_json: bool, demo: bool) -> None:
    async def rows() -> AsyncIterator[JsonObject]:
        async with open_for_reading(Settings.load(demo=demo)) as (database, _), database.read() as tables:
            agents = await tables.agents.all()
        for agent in agents:
            yield agent.model_dump(exclude={"token_hash"}) | {
                "status": "revoked" if agent.revoked_at else "active",
                "actions": agent.actions if as_json else ", ".join(agent.actions),
            }

    await print_rows(rows(), _AGENT_LINE, "No agents.", as_json=as_json)


def checked_name(typed: str) -> str:
    try:
        return agent_name(typed)
    except ValueError as error:
        raise InvalidInput(f"{error}.") from error


def _globs(options: list[str]) -> list[str]:
    """An empty one is refused, since it would leave the token with no limit at all."""
    globs = [folded(glob) for option in options for glob in option.split(",")]
    for glob in globs:
        if not GLOB.fullmatch(glob):
            raise InvalidInput(f"--actions takes names or globs, such as render_*, and not {glob!r}.")
    return list(dict.fromkeys(globs))
