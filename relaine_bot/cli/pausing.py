"""`relaine pause` and `resume`. They write to the database, so they work whether or not the bot runs."""

import shlex
import sys

from relaine_bot.domain.pauses import Pause
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import OPERATOR
from relaine_bot.gate import pausing
from relaine_bot.installation import open_existing
from relaine_bot.settings import Settings
from relaine_bot.tasks.types import TASK_ACTION_NAMES


async def pause(glob: str | None, agent: str | None, *, demo: bool) -> None:
    wanted = Pause.typed(glob, agent)
    async with open_existing(settings := Settings.load(demo=demo)) as (writer, _):
        try:
            done = await pausing.pause(writer, wanted, OPERATOR, TASK_ACTION_NAMES)
        except pausing.UnknownAgent as unknown:
            raise InvalidInput(f"{unknown} Try: relaine agent list{settings.demo_flag}") from None
        others = [it for it in pausing.in_force(writer) if it != wanted]
    print(f"{'Paused' if done.is_new else 'Already paused:'} {wanted}. {how_to_lift(wanted, settings)}")
    print(f"Calls already under way, which it does not stop: {done.under_way:,}.")
    for other in others:
        print(f"Also paused: {other}.")
    if done.matches_nothing:
        warning = f"No action that is declared, or was lately asked for, matches {wanted.glob}."
        print(f"Warning: {warning} Check its spelling, and put a glob in quotes.", file=sys.stderr)


async def resume(glob: str | None, agent: str | None, *, demo: bool) -> None:
    named = None if glob is None and agent is None else Pause.typed(glob, agent)
    async with open_existing(settings := Settings.load(demo=demo)) as (writer, _):
        done = await pausing.resume(writer, named, OPERATOR)
    still = [f"Still paused: {it}. {how_to_lift(it, settings)}" for it in done.remaining]
    if still and not done.lifted:
        raise InvalidInput("\n".join([f"No pause is for exactly {named}, so none was lifted.", *still]))
    lifted = [f"Resumed {it}." for it in done.lifted]
    released = f"Approved calls that may now run: {done.released:,}."
    print("\n".join([*lifted, released, *still]) if lifted else "Nothing is paused.")


def how_to_lift(pause: Pause, settings: Settings) -> str:
    agent = f" --agent {pause.agent}" if pause.agent else ""
    return f"To lift it: relaine resume {shlex.quote(pause.glob)}{agent}{settings.demo_flag}"
