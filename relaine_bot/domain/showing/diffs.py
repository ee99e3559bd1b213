"""Two texts as one: every line of both, with the words that differ marked.

The margin alone says which text a line belongs to, so the diff is whole where styles are lost.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

import regex
from rapidfuzz.distance import LCSseq

from relaine_bot.domain.showing.pieces import BAR, SPACE, Box, Role, Run, merged, spelled, with_its_end
from relaine_bot.domain.text import escaped

KEPT, REMOVED, ADDED = f" {BAR} ", f"-{BAR} ", f"+{BAR} "

# A typed escape stays in one piece, or `visible` would not know it for one.
_WORD = regex.compile(r"\\u\{|\w+|.", regex.DOTALL)
# Matching costs the product of two lengths. Past this many lines or words, all between count as changed.
_MATCHED_MAX = 4000
# Marking words is the slow part, so one diff marks them in this many characters of changed lines.
_MARKED_MAX = 20_000


def diff(old: str, new: str) -> Box:
    lines, room = [], _MARKED_MAX
    for is_same, before, after in _stretches(old.split("\n"), new.split("\n")):
        if is_same:
            lines += _unmarked(KEPT, before)
        elif (
            before and after and max(len(before), len(after)) <= _MATCHED_MAX and _work(before, after) <= room
        ):
            room -= _work(before, after)
            lines += _reworded("\n".join(before), "\n".join(after))
        else:
            lines += _unmarked(REMOVED, before) + _unmarked(ADDED, after)
    return Box(lines, next((at for at, line in enumerate(lines) if line[0].text != KEPT), 0))


def _work(before: list[str], after: list[str]) -> int:
    """How many characters lie between the first that differs and the last."""
    old, new = "\n".join(before), "\n".join(after)
    same = _in_common(old, new) + _in_common(old[::-1], new[::-1])
    return max(len(old) + len(new) - 2 * same, 1)


def only_swap(box: Box) -> list[Run]:
    """The words that go and the words that take their place, if a diff holds nothing else."""
    changed = [line[1:] for line in box.lines if line[0].text != KEPT]
    if len(changed) != 2 or len(changed[0]) != len(changed[1]):
        return []
    swap = [run for pair in zip(*changed, strict=True) if pair[0] != pair[1] for run in pair]
    return swap if [run.role for run in swap] == ["old", "new"] else []


def _stretches(old: list[str], new: list[str]) -> Iterator[tuple[bool, list[str], list[str]]]:
    """Both lists from end to end, as stretches that are the same in both and stretches that are not."""
    start = _in_common(old, new)
    end = _in_common(old[start:][::-1], new[start:][::-1])
    before, after = old[start : len(old) - end], new[start : len(new) - end]
    yield True, old[:start], new[:start]
    if max(len(before), len(after)) > _MATCHED_MAX:
        yield False, before, after
    else:
        # The library compares hashes, and would take two texts with one hash for the same.
        numbers = {item: number for number, item in enumerate(before + after)}
        steps = LCSseq.opcodes([numbers[item] for item in before], [numbers[item] for item in after])
        for is_same, group in groupby(steps, lambda step: step.tag == "equal"):
            first, last = (stretch := list(group))[0], stretch[-1]
            yield is_same, before[first.src_start : last.src_end], after[first.dest_start : last.dest_end]
    yield True, old[len(old) - end :], new[len(new) - end :]


def _in_common(old: Sequence[str], new: Sequence[str]) -> int:
    differences = (at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differences, min(len(old), len(new)))


def _unmarked(margin: str, lines: list[str]) -> list[list[Run]]:
    return [[Run(margin), Run(with_its_end(spelled(line)))] for line in lines]


def _reworded(old: str, new: str) -> list[list[Run]]:
    stretches = [it for it in _stretches(_WORD.findall(old), _WORD.findall(new)) if it[1] or it[2]]
    removed, added = [], []
    for at, (is_same, before, after) in enumerate(stretches):
        # A lone space that two rewritten phrases happen to share would only chop them up.
        is_kept = is_same and not (before == [" "] and 0 < at < len(stretches) - 1)
        removed.append(Run("".join(before), "value" if is_kept else "old"))
        added.append(Run("".join(after), "value" if is_kept else "new"))
    is_respaced = "".join(old.split()) == "".join(new.split())
    return _marked(REMOVED, removed, is_respaced) + _marked(ADDED, added, is_respaced)


def _marked(margin: str, runs: list[Run], is_respaced: bool) -> list[list[Run]]:
    lines: list[list[Run]] = [[]]
    for text, role in merged(runs):
        first, *rest = (Run(_exactly(piece, role, is_respaced), role) for piece in text.split("\n"))
        lines[-1].append(first)
        lines += [[run] for run in rest]
    return [[Run(margin), *_ended(merged(line))] for line in lines]


def _ended(runs: list[Run]) -> list[Run]:
    """The spaces that end a line may lie in several runs."""
    for at in reversed(range(len(runs))):
        text, role = runs[at]
        runs[at] = Run(with_its_end(text), role)
        if text.strip(f" {SPACE}"):
            break
    return runs


def _exactly(text: str, role: Role, is_respaced: bool) -> str:
    """What changed must not look like nothing, nor like what it replaces."""
    if role == "value":
        return spelled(text)
    if text.isspace() or is_respaced:
        return SPACE.join(map(spelled, text.split(" ")))
    if unicodedata.is_normalized("NFC", text):
        return spelled(text)
    return "".join(sign if sign.isascii() or sign in "⇥␍" else escaped(sign) for sign in spelled(text))
