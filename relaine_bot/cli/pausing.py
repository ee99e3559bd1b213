"""`relaine pause` and `resume`. They write to the database, so they work whether or not the bot runs."""

import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial

from relaine_bot.domain.pauses import Pause
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import OPERATOR
from relaine_bot.gate import pausing
from relaine_bot.installation import open_for_reading, open_for_writing
from relaine_bot.ledger import Writer
from relaine_bot.settings import Settings
from relaine_bot.tasks.types import TASK_ACTION_NAMES


async def pause(glob: str | None, agent: str | None, *, demo: bool) -> None:
    wanted = Pause.typed(glob, agent)
    async with _opened(demo=demo) as writer:
        done = await pausing.pause(writer, wanted, OPERATOR, TASK_ACTION_NAMES)
        others = [it for it in pausing.in_force(writer) if it != wanted]
    print(f"{'Paused' if done.is_new else 'Already paused:'} {wanted}. {how_to_lift(wanted, demo=demo)}")
    print(f"Calls already under way, which it does not stop: {done.under_way:,}.")
    for other in others:
        print(f"Also paused: {other}.")
    if done.matches_nothing:
        warning = f"No action that is declared, or was lately asked for, matches {wanted.glob}."
        print(f"Warning: {warning} Check its spelling, and put a glob in quotes.", file=sys.stderr)


async def resume(glob: str | None, agent: str | None, *, demo: bool) -> None:
    named = None if glob is None and agent is None else Pause.typed(glob, agent)
    async with _opened(demo=demo) as writer:
        done = await pausing.resume(writer, named, OPERATOR)
    still = [f"Still paused: {it}. {how_to_lift(it, demo=demo)}" for it in done.remaining]
    if still and not done.lifted:
        raise InvalidInput("\n".join([f"No pause is for exactly {named}, so none was lifted.", *still]))
    lifted = [f"Resumed {it}." for it in done.lifted]
    released = f"Approved calls that may now run: {done.released:,}."
    print("\n".join([*lifted, released, *still]) if lifted else "Nothing is paused.")


def how_to_lift(pause: Pause, *, demo: bool = False) -> str:
    agent = f" --agent {pause.agent}" if pause.agent else ""
    return f"To lift it: relaine resume {shlex.quote(pause.glob)}{agent}{' --demo' if demo else ''}"


@asynccontextmanager
async def _opened(*, demo: bool) -> AsyncIterator[Writer]:
    settings, now = Settings.load(demo=demo), partial(datetime.now, UTC)
    # Opening it to write would make a new installation of a mistyped folder, and pause that.
    async with open_for_reading(settings), open_for_writing(settings, now) as (writer, _):
        yield writer
