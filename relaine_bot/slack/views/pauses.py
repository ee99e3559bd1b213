"""What is said of pauses: on a card, on Home, to an operator and to the audit channel."""

from relaine_bot.domain.pauses import EVERYTHING, Pause, Pauses
from relaine_bot.gate.pausing import Paused, Resumed
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, Message, code
from relaine_bot.wording import _, ngettext

_SHOWN = 10


def on_card() -> str:
    return _("⏸️ *Paused by an operator.* It will not run until they resume, and can expire.")


def on_batch(count: int) -> str:
    return ngettext(
        "⏸️ *{count} call is paused by an operator.* It will not run until they resume.",
        "⏸️ *{count} calls are paused by an operator.* None will run until they resume.",
        count,
    )


def on_home(pauses: Pauses) -> list[Block]:
    lines = [_("⏸️ Paused: {calls}.", calls=calls_of(it)) for it in pauses[:_SHOWN]]
    lines.append(_("Approved calls wait until an operator resumes, and can expire."))
    return [ui.header(_("Paused")), *ui.sections(lines)]


def paused(pause: Pause, done: Paused) -> Message:
    first = _("⏸️ Paused: {calls}.", calls=calls_of(pause))
    lines = [first if done.is_new else _("⏸️ Already paused: {calls}.", calls=calls_of(pause))]
    lines += [_under_way(done.under_way), _("To lift it: {command}", command=_lifting(pause))]
    if done.matches_nothing:
        lines.append(_("⚠️ No known action matches {glob}. Check its spelling.", glob=code(pause.glob)))
    return _message(lines)


def resumed(done: Resumed) -> Message:
    lines = [_("▶️ Resumed: {calls}.", calls=calls_of(it)) for it in done.lifted]
    if done.released:
        lines.append(
            ngettext(
                "{count} approved call may now run.", "{count} approved calls may now run.", done.released
            )
        )
    if not lines:
        lines = [
            _("No pause is exactly that, so none was lifted.") if done.remaining else _("Nothing is paused.")
        ]
    for it in done.remaining[:_SHOWN]:
        lines.append(
            _("⏸️ Still paused: {calls}. To lift it: {command}", calls=calls_of(it), command=_lifting(it))
        )
    return _message(lines)


def taken_as_a_request() -> Message:
    warning = _(
        "⚠️ *Nothing was paused:* Relaine took that as a request. To stop calls, follow `/relaine pause` "
        "with an action's exact name, with `--agent NAME`, or with `*` for all."
    )
    return _message([warning])


def unknown_agent(name: str, known: list[str]) -> Message:
    lines = [_("There is no agent named {name}, so nothing was paused.", name=code(name))]
    names = ", ".join(map(code, known[: 5 * _SHOWN]))
    return _message([*lines, *([_("The agents are {names}.", names=names)] if known else [])])


def agent_for_action(name: str) -> Message:
    names = {"name": code(name), "command": code(_("/relaine pause --agent {name}", name=name))}
    return _message([_("{name} is an agent, so nothing was paused. To pause it: {command}", **names)])


def told(pause: Pause, actor: str, under_way: int, *, is_lifted: bool) -> Message:
    kind, _colon, name = actor.partition(":")
    names = {"who": ui.mention(name) if kind == "person" else _("The operator"), "calls": calls_of(pause)}
    if is_lifted:
        return _message([_("▶️ {who} resumed {calls}.", **names)])
    return _message([_("⏸️ {who} paused {calls}.", **names), _under_way(under_way)])


def calls_of(pause: Pause) -> str:
    names = {"glob": code(pause.glob), "agent": code(pause.agent)}
    if pause.glob == EVERYTHING:
        return _("all calls by the agent {agent}", **names) if pause.agent else _("all calls")
    return (
        _("calls of {glob} by the agent {agent}", **names) if pause.agent else _("calls of {glob}", **names)
    )


def _under_way(count: int) -> str:
    if not count:
        return _("No call was under way.")
    return ngettext(
        "{count} call was already under way, and is not stopped.",
        "{count} calls were already under way, and are not stopped.",
        count,
    )


def _lifting(pause: Pause) -> str:
    arguments = f"{pause.glob} --agent {pause.agent}" if pause.agent else pause.glob
    return code(_("/relaine resume {arguments}", arguments=arguments))


def _message(lines: list[str]) -> Message:
    return Message(lines[0], ui.sections(lines))
