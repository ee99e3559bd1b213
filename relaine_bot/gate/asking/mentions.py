"""A mention is read as `<@U123>`. Whoever typed it saw a name, so in prose it becomes that name."""

import asyncio
import re

from relaine_bot.domain import Directory, Reading
from relaine_bot.domain.people import MENTION
from relaine_bot.policy.rulebook import Rulebook

# Each is a question to Slack. Any others keep their ids.
_MOST_NAMED = 10


async def with_names(reading: Reading, rulebook: Rulebook, directory: Directory) -> Reading:
    """A declared action's parameters are left alone, since what runs it may need the id."""
    spec = rulebook.specs.get(reading.action or "")
    own = reading.params if spec and spec.is_built_in else {}
    prose = {name: value for name, value in own.items() if isinstance(value, str)}
    remarks = reading.model_dump(include={"rationale", "message", "note"})
    users = dict.fromkeys(MENTION.findall(" ".join([*prose.values(), *remarks.values()])))
    people = await asyncio.gather(*map(directory.person, list(users)[:_MOST_NAMED]))
    names = {person.id: person.name for person in people}

    def name(mention: re.Match[str]) -> str:
        return f"@{names.get(mention[1]) or mention[1]}"

    def named(texts: dict[str, str]) -> dict[str, str]:
        return {key: MENTION.sub(name, text) for key, text in texts.items()}

    return reading.model_copy(update={**named(remarks), "params": reading.params | named(prose)})
