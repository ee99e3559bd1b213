"""The path of a call that was made from a parcel. What an agent says of its step is only ever text."""

from collections.abc import Iterator

from relaine_bot.domain.paths import STEPS_SHOWN, Path
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.parcels import ParcelLink
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views import values
from relaine_bot.slack.views.blocks import words
from relaine_bot.wording import _, ngettext
from relaine_bot.wording.formats import all_of
from relaine_bot.wording.retelling import retold

_BRIEF_STEPS = 4
_NAMED = 5
# The least of a statement that a batch shows. Its time is then text in UTC, which takes less room.
_TIGHTEST = 40


def for_card(path: Path, limit: int | None) -> list[JsonObject]:
    """With a `limit`, only its two ends, and so much of each statement."""
    return _drawn(path, _BRIEF_STEPS if limit else STEPS_SHOWN, limit)


def for_row(path: Path, max_bytes: int) -> list[JsonObject]:
    """As much as a batch has room for."""
    for most, limit in ((STEPS_SHOWN, None), (_BRIEF_STEPS, 60), (2, _TIGHTEST)):
        if parts := values.within(max_bytes, _drawn(path, most, limit)):
            return parts
    return _drawn(path, 0, None)


def _drawn(path: Path, most: int, limit: int | None) -> list[JsonObject]:
    shown = dict(path.numbered(most))
    lines = [ui.paragraph(*_step(path, number, limit)) for number in shown]
    if others := [step for number, step in enumerate(path.steps, 1) if number not in shown]:
        lines.insert(most // 2, ui.paragraph(*_left_out(others)))
    caption = _("Path, verified up to the edit:") if path.edited_by else _("Path, verified:")
    parts = [ui.paragraph(words(caption, "bold")), *values.quoted(lines)]
    if path.defaults:
        added = _("Not from the parcel, but added by the action: {names}", names=", ".join(path.defaults))
        parts.append(ui.paragraph(words(added, "italic", limit=200)))
    for editor in dict.fromkeys(path.edited_by or ()):
        said = _("✏️ Then {who} edited it. These values are not those that the path led to.", who=values.HOLE)
        parts.append(values.around(said, ui.user(editor)))
    return parts


def _step(path: Path, number: int, limit: int | None) -> Iterator[JsonObject]:
    step, inputs = path.steps[number - 1], [place + 1 for place in path.hands[number - 1].after]
    yield from (words(f"{number}. "), _signer(step))
    if step.review:
        yield words(_(", reviewing {action}", action=step.review.action), limit=80)
    if inputs != [number - 1] and number > 1:
        source = _("from {steps}", steps=all_of(map(str, inputs))) if inputs else _("starting afresh")
        yield words(f", {source}", limit=80)
    at = ui.timed(step.at)
    if limit == _TIGHTEST:
        yield words(f"  ·  {ui.text_of(at)}  ·  ")
    else:
        yield from (words("  ·  "), at, words("  ·  "))
    yield words(retold(step.statement) if step.review else f"“{step.statement}”", limit=limit)


def _left_out(steps: list[ParcelLink]) -> Iterator[JsonObject]:
    signers = list({step.by: step for step in steps}.values())
    yield words(ngettext("… {count:,} step, by", "… {count:,} steps, by", len(steps)), "italic")
    for step in signers[:_NAMED]:
        yield from (words(" "), _signer(step))
    if (more := len(signers) - _NAMED) > 0:
        yield words(" " + ngettext("and {count:,} other", "and {count:,} others", more), "italic")


def _signer(step: ParcelLink) -> JsonObject:
    return ui.user(step.by) if step.review else words(step.by, "code")
