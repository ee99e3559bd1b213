"""What came back from a call that Relaine ran. Its receipt holds that without our secrets."""

from collections.abc import Sequence

from relaine_bot.actions.picking import as_text
from relaine_bot.domain import Proposal, Status, shorten
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views.blocks import (
    Block,
    counted,
    paragraph,
    preformatted,
    quote,
    rich_text,
    styled,
    words,
)

_LABELS_SHOWN, _LABEL_MAX_LENGTH = 10, 60
_LINES_SHOWN, _LINE_MAX_LENGTH = 10, 200
_VALUE_MAX_LENGTH, _ERROR_MAX_LENGTH = 300, 500
# Any answer is shown whole, unless it is full of escapes.
_ANSWER_MAX_LENGTH = 4000
# On a batch's card.
_FAILURES_SHOWN, _RESULTS_SHOWN, _SUMMARY_MAX_LENGTH = 3, 20, 120

_SOURCES = {"http": "The provider", "sql": "The database", "command": "The command", "python": "The class"}


def effect(proposal: Proposal) -> str:
    """Of a call that succeeded, in Relaine's own words."""
    snapshot, output = proposal.snapshot, _output(proposal)
    if snapshot.is_built_in:
        return f"{'Updated' if snapshot.target else 'Created'} {snapshot.runner} #{proposal.task_id}."
    if snapshot.runner == "agent":
        doubt = "" if is_outcome_known(proposal) else ", and cannot tell whether it worked"
        return f"The agent reported that it ran{doubt}."
    if "rows" in output:
        return f"{counted(int(output['rows']), 'row')} changed."
    return f"{status}." if (status := _status(output)) else ""


def is_outcome_known(proposal: Proposal) -> bool:
    """An agent may know no more than that its call ran."""
    return _agents_output(proposal).get("outcome_known") is not False


def _agents_output(proposal: Proposal) -> JsonObject:
    """Its words are its own. A card takes only a flag or a number from it."""
    output = proposal.result.output if proposal.result and proposal.snapshot.runner == "agent" else None
    return output if isinstance(output, dict) else {}


def _agents_failure(proposal: Proposal) -> str:
    output = _agents_output(proposal)
    if output.get("ran") is False:
        return "It says that nothing ran. Its log has the reason."
    status = output.get("exit")
    return f"The command exited with status {status}." if type(status) is int and 0 < status < 256 else ""


def came_back(proposal: Proposal) -> list[Block]:
    if proposal.is_question and proposal.result:
        answer = words(proposal.result.output["answer"], keep_lines=True, limit=_ANSWER_MAX_LENGTH)
        return [rich_text(quote(words("Answer: ", "italic"), answer))]
    parts = _result(proposal) if proposal.status is Status.SUCCEEDED else _failure(proposal)
    return [rich_text(*parts)] if parts else []


def came_back_to_all(members: Sequence[Proposal]) -> list[Block]:
    """A line for each result, by its number on the card, and each distinct failure once."""
    lines: list[JsonObject] = []
    failures: list[list[JsonObject]] = []
    for number, member in enumerate(members, 1):
        if member.status is not Status.SUCCEEDED:
            if (failure := _failure(member, lines=3)) and failure not in failures:
                failures.append(failure)
        elif summary := _summary(_output(member)):
            lines.append(paragraph(words(f"{number}. ", "bold"), words(summary, limit=_SUMMARY_MAX_LENGTH)))
    parts = [*lines[:_RESULTS_SHOWN], *(part for it in failures[:_FAILURES_SHOWN] for part in it)]
    if len(lines) > _RESULTS_SHOWN or len(failures) > _FAILURES_SHOWN:
        parts.append(paragraph(words("/relaine show, with a call's id, has what came of each.", "italic")))
    return [rich_text(*parts)] if parts else []


def _output(proposal: Proposal) -> JsonObject:
    """An agent's output is its own, and a stale call's is a preview, which has other readers."""
    output = proposal.result.output if proposal.result else None
    is_ours = proposal.snapshot.runner in _SOURCES and proposal.status is not Status.STALE
    return output if is_ours and isinstance(output, dict) else {}


def _status(output: JsonObject) -> str:
    if "status" in output:
        return f"The provider answered {int(output['status'])}"
    return "" if output.get("exit") is None else f"The command exited with status {int(output['exit'])}"


def _result(proposal: Proposal) -> list[JsonObject]:
    output = _output(proposal)
    if output.get("error"):  # It worked, and what it gave back could not be kept.
        return [quote(words(as_text(output["error"]), limit=_ERROR_MAX_LENGTH))]
    if not (picked := output.get("result")):
        return _last_lines(output, _LINES_SHOWN)
    parts = [
        paragraph(words(f"{shorten(label, _LABEL_MAX_LENGTH)}: ", "bold"), _value(value))
        for label, value in list(picked.items())[:_LABELS_SHOWN]
    ]
    if (more := len(picked) - _LABELS_SHOWN) > 0:
        parts.append(paragraph(words(f"The receipt has {counted(more, 'more value')}.", "italic")))
    return parts


def _value(value: object) -> JsonObject:
    if value is None or value == "":
        return words("not in the reply" if value is None else "empty", "italic")
    return words(as_text(value), limit=_VALUE_MAX_LENGTH)


def _summary(output: JsonObject) -> str:
    picked = ", ".join(f"{label}: {as_text(value)}" for label, value in output.get("result", {}).items())
    rows = f"{counted(int(output['rows']), 'row')} changed" if "rows" in output else ""
    return picked or rows or "".join(output.get("lines", [])[-1:])


def _failure(proposal: Proposal, lines: int = _LINES_SHOWN) -> list[JsonObject]:
    if reported := _agents_failure(proposal):
        return [quote(words(reported, "italic"))]
    output = _output(proposal)
    # The first release kept the body alone.
    said = as_text(output.get("error") or output.get("body") or "")
    said = " ".join(said[: 4 * _ERROR_MAX_LENGTH].split())
    if not (status := _status(output)) and not said:
        return _last_lines(output, lines)
    lead = status or f"{_SOURCES[proposal.snapshot.runner]} said"
    told = quote(words(f"{lead}{': ' if said else '.'}", "italic"), words(said, limit=_ERROR_MAX_LENGTH))
    return [told, *_last_lines(output, lines)]


def _last_lines(output: JsonObject, most: int) -> list[JsonObject]:
    shown = [words(line, limit=_LINE_MAX_LENGTH)["text"] for line in output.get("lines", [])[-most:]]
    return [preformatted(styled("\n".join(shown)))] if shown else []
