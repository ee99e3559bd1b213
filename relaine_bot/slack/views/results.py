"""What came back from a call that Relaine ran. Its receipt holds that without our secrets."""

from collections.abc import Sequence

from relaine_bot.actions.picking import as_text
from relaine_bot.domain import Proposal, Status, shorten
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views.blocks import (
    Block,
    paragraph,
    preformatted,
    quote,
    rich_text,
    styled,
    words,
)
from relaine_bot.slack.views.values import captioned
from relaine_bot.wording import N_, _, ngettext
from relaine_bot.wording.retelling import retold

_LABELS_SHOWN, _LABEL_MAX_LENGTH = 10, 60
_LINES_SHOWN, _LINE_MAX_LENGTH = 10, 200
_VALUE_MAX_LENGTH, _ERROR_MAX_LENGTH = 300, 500
# Any answer is shown whole, unless it is full of escapes.
_ANSWER_MAX_LENGTH = 4000
# On a batch's card.
_FAILURES_SHOWN, _RESULTS_SHOWN, _SUMMARY_MAX_LENGTH = 3, 20, 120

_SOURCES = {
    "http": N_("The provider said"),
    "sql": N_("The database said"),
    "command": N_("The command said"),
    "python": N_("The class said"),
}


def effect(proposal: Proposal) -> str:
    """Of a call that succeeded, in Relaine's own words."""
    snapshot, output = proposal.snapshot, _output(proposal)
    if snapshot.is_enrolment:
        return _("The passkey is enrolled.")
    if snapshot.is_built_in:
        task = {"kind": _(snapshot.runner.capitalize()).lower(), "number": proposal.task_id}
        return (
            _("Updated {kind} #{number}.", **task)
            if snapshot.target
            else _("Created {kind} #{number}.", **task)
        )
    if snapshot.is_review:
        return _("The review is signed into the parcel. Nothing ran.")
    if snapshot.runner == "agent":
        if is_outcome_known(proposal):
            return _("The agent reported that it ran.")
        return _("The agent reported that it ran, and cannot tell whether it worked.")
    if "rows" in output:
        return f"{_rows(output)}."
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
        return _("It says that nothing ran. Its log has the reason.")
    status = output.get("exit")
    return f"{_status({'exit': status})}." if type(status) is int and 0 < status < 256 else ""


def came_back(proposal: Proposal) -> list[Block]:
    if proposal.is_question and proposal.result:
        answer = words(proposal.result.output["answer"], keep_lines=True, limit=_ANSWER_MAX_LENGTH)
        return [rich_text(quote(words(_("Answer: "), "italic"), answer))]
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
        parts.append(paragraph(words(_("/relaine show, with a call's id, has what came of each."), "italic")))
    return [rich_text(*parts)] if parts else []


def _output(proposal: Proposal) -> JsonObject:
    """An agent's output is its own, and a stale call's is a preview, which has other readers."""
    output = proposal.result.output if proposal.result else None
    is_ours = proposal.snapshot.runner in _SOURCES and proposal.status is not Status.STALE
    return output if is_ours and isinstance(output, dict) else {}


def _status(output: JsonObject) -> str:
    if "status" in output:
        return _("The provider answered {status}", status=int(output["status"]))
    if output.get("exit") is None:
        return ""
    return _("The command exited with status {status}", status=int(output["exit"]))


def _rows(output: JsonObject) -> str:
    return ngettext("{count:,} row changed", "{count:,} rows changed", int(output["rows"]))


def _result(proposal: Proposal) -> list[JsonObject]:
    output = _output(proposal)
    if output.get("error"):  # It worked, and what it gave back could not be kept.
        return [quote(words(retold(as_text(output["error"])), limit=_ERROR_MAX_LENGTH))]
    if not (picked := output.get("result")):
        return _last_lines(output, _LINES_SHOWN)
    parts = [
        paragraph(words(captioned(shorten(label, _LABEL_MAX_LENGTH)), "bold"), _value(value))
        for label, value in list(picked.items())[:_LABELS_SHOWN]
    ]
    if (more := len(picked) - _LABELS_SHOWN) > 0:
        rest = ngettext(
            "The receipt has {count:,} more value.", "The receipt has {count:,} more values.", more
        )
        parts.append(paragraph(words(rest, "italic")))
    return parts


def _value(value: object) -> JsonObject:
    if value is None or value == "":
        return words(_("not in the reply") if value is None else _("empty"), "italic")
    return words(as_text(value), limit=_VALUE_MAX_LENGTH)


def _summary(output: JsonObject) -> str:
    picked = ", ".join(captioned(label) + as_text(value) for label, value in output.get("result", {}).items())
    rows = _rows(output) if "rows" in output else ""
    return picked or rows or "".join(output.get("lines", [])[-1:])


def _failure(proposal: Proposal, lines: int = _LINES_SHOWN) -> list[JsonObject]:
    if reported := _agents_failure(proposal):
        return [quote(words(reported, "italic"))]
    output = _output(proposal)
    # The first release kept the body alone.
    said = as_text(output.get("error") or output.get("body") or "")
    said = " ".join(said[: 4 * _ERROR_MAX_LENGTH].split())
    # Otherwise these are the words of a provider, an action or a database.
    if proposal.snapshot.runner == "sql" and proposal.reason != "database_refused":
        said = retold(said)
    if not (status := _status(output)) and not said:
        return _last_lines(output, lines)
    lead = status or _(_SOURCES[proposal.snapshot.runner])
    told = quote(
        words(captioned(lead) if said else f"{lead}.", "italic"), words(said, limit=_ERROR_MAX_LENGTH)
    )
    return [told, *_last_lines(output, lines)]


def _last_lines(output: JsonObject, most: int) -> list[JsonObject]:
    shown = [words(line, limit=_LINE_MAX_LENGTH)["text"] for line in output.get("lines", [])[-most:]]
    return [preformatted(styled("\n".join(shown)))] if shown else []
