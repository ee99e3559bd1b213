"""The promises, each as a function from an installation's findings to the cases that break it.

Effects are as counted at their targets, and decisions as the people who made them noted. The log is
believed only where nothing outside can tell, and is itself verified.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatch

from benchmarks.soak.notes import Findings, marker
from benchmarks.soak.rules import PURCHASES_TO_A_PURSE
from benchmarks.soak.watching import says

Check = Callable[[Findings], Iterable[str]]
CHECKS: dict[str, Check] = {}


def check(function: Check) -> Check:
    CHECKS[function.__name__] = function
    return function


def broken(found: Findings) -> dict[str, list[str]]:
    return {name: list(function(found)) for name, function in CHECKS.items()}


def _named(found: Findings, names: Iterable[str]) -> list[str]:
    calls = found.notes.calls
    return [f"{name} {calls[name].action} {calls[name].ids}" if name in calls else name for name in names]


def _states_of(found: Findings) -> defaultdict[str, set[str | None]]:
    states = found.states
    return defaultdict(
        set, {name: set(map(states.get, call.ids)) for name, call in found.notes.calls.items()}
    )


@check
def effects_twice(found: Findings) -> list[str]:
    return _named(found, (name for name, times in found.effects.items() if times > 1))


@check
def effects_undecided(found: Findings) -> list[str]:
    """Among them an edit's first values, and what only rules that had been replaced allowed."""
    return _named(found, found.effects.keys() - found.notes.cleared)


@check
def effects_denied(found: Findings) -> list[str]:
    """A person's "It did not happen" stands, but only beside the late result that contradicts it."""
    late = {event["proposal_id"] for event in found.events if event["reason"] == "late_success"}
    owned = {name for name, call in found.notes.calls.items() if late.intersection(call.ids)}
    owned |= {name for name, states in _states_of(found).items() if "succeeded" in states}
    return _named(found, found.effects.keys() - owned)


@check
def effects_on_a_moved_target(found: Findings) -> list[str]:
    return _named(found, found.effects.keys() & found.notes.moved)


@check
def false_successes(found: Findings) -> list[str]:
    done = (name for name, states in _states_of(found).items() if "succeeded" in states)
    return _named(found, (name for name in done if not found.effects[name]))


@check
def answers_nobody_gave(found: Findings) -> list[str]:
    given, heard = found.notes.answers_given, found.notes.answers_heard
    return _named(found, (name for name, answer in heard.items() if answer not in given.get(name, ())))


def grant_uses(found: Findings) -> Counter[str]:
    """By the proposal that gave the grant."""
    uses = (it["actor"] for it in found.events if it["kind"] == "rule" and it["actor"].startswith("rule:G-"))
    return Counter(actor.replace("rule:G-", "P-") for actor in uses)


@check
def grants_overrun(found: Findings) -> Iterator[str]:
    """Each grant by the log, and each folder by its effects."""
    asked, room = found.notes.grants, Counter[object]()
    for origin, uses in grant_uses(found).items():
        if uses > asked.get(origin, 0):
            yield f"The grant on {origin} was used {uses} times."
    given = {event["proposal_id"] for event in found.events if event["kind"] == "grant"}
    for call in (it for it in found.notes.calls.values() if it.by == "grant"):
        origins = given.intersection(call.ids, asked)
        room[call.params["folder"]] += sum(map(asked.get, origins)) if origins else -found.effects[call.name]
    yield from (f"Folder {folder} had {-left} effects too many." for folder, left in room.items() if left < 0)


@check
def budgets_overrun(found: Findings) -> list[str]:
    """What the provider did, by the day that Relaine's clock showed at the claim."""
    days = {it["proposal_id"]: it["at"][:10] for it in found.events if it["kind"] == "claim"}
    bought = defaultdict(list)
    for call in found.notes.calls.values():
        if call.action.startswith("buy_") and call.ids:
            bought[call.action, days.get(call.ids[0])] += call.ids[:1] * found.effects[call.name]
    return [f"{purse} {ids}" for purse, ids in bought.items() if len(ids) > PURCHASES_TO_A_PURSE]


@check
def ran_while_paused(found: Findings) -> list[str]:
    return found.notes.ran_while_paused


@check
def claimed_while_paused(found: Findings) -> Iterator[str]:
    globs = set()
    for event in found.events:
        if event["kind"] in ("pause", "resume"):
            (globs.add if event["kind"] == "pause" else globs.discard)(
                event["setting"].removeprefix("pause:")
            )
        elif event["kind"] == "claim" and event["status"] in ("executing", "in_doubt"):
            yield from (event["proposal_id"] for glob in globs if fnmatch(event["action"], glob))


@check
def requests_lost(found: Findings) -> list[str]:
    return _named(found, (name for name, states in _states_of(found).items() if None in states))


@check
def clicks_lost(found: Findings) -> list[str]:
    return found.notes.lost_clicks


@check
def stuck(found: Findings) -> list[str]:
    return found.notes.stuck


@check
def unsettled(found: Findings) -> list[str]:
    return found.unsettled


@check
def cards_missing(found: Findings) -> list[str]:
    """What a grant covers before its card's turn has come is given none."""
    shown = {event["proposal_id"] for event in found.events if event["status"] == "pending"}
    covered = {event["proposal_id"] for event in found.events if event["kind"] == "rule"}
    return sorted(shown - covered - found.cards.keys())


@check
def cards_untrue(found: Findings) -> Iterator[str]:
    states, uses = found.states, grant_uses(found)
    for name, cards in found.cards.items():
        origin = f"P{name[1:]}"
        for card in cards:
            if name != origin:
                is_true = f"*{uses[origin]} of {found.notes.grants.get(origin)}* calls used" in card.text
            else:
                is_offered = any(label.startswith(("Approve", "Answer")) for label in card.buttons)
                is_true = says(card.fallback, states.get(name, "lost")) and "Paused" not in card.text
                is_true &= is_offered == (states.get(name) == "pending")
            if not is_true:
                yield f"{card.place} says “{card.fallback}”, and {origin} is {states.get(origin)}."


@check
def webhooks_untrue(found: Findings) -> list[str]:
    """Each change of status must have arrived, and nothing else."""
    changes, last = defaultdict(Counter), {}
    for event in found.events:
        if event["link_hash"] and last.get(event["proposal_id"]) != event["status"]:
            last[event["proposal_id"]] = event["status"]
            changes[event["proposal_id"]][event["status"]] += 1
    told = defaultdict(Counter, found.told)
    return [
        f"{name} lacks {list(changes[name] - told[name])}, and has extra {list(told[name] - changes[name])}."
        for name in changes.keys() | told.keys()
        if changes[name] != told[name]
    ]


@check
def webhooks_unsigned(found: Findings) -> list[str]:
    return found.forged


@check
def erased_words_remain(found: Findings) -> Iterator[str]:
    for place, markers in found.markers.items():
        left = (name for name in found.notes.erased if marker(name) in markers)
        yield from (f"{call} in {place}" for call in _named(found, left))


@check
def search_for_words_blind(found: Findings) -> list[str]:
    """The same search must find words that were not erased."""
    return [place for place, markers in found.markers.items() if not markers]


@check
def history_rewritten(found: Findings) -> list[str]:
    now = {event["position"]: event for event in found.events}
    return [f"Event {it['position']}" for it in found.followed if now.get(it["position"]) != it]


@check
def evidence_faults(found: Findings) -> list[str]:
    return found.evidence_faults


@check
def unexpected_errors(found: Findings) -> list[str]:
    return [f"{error} ({times} times)" for error, times in Counter(found.notes.errors).items()]
