"""The promises, each as a judgement of something that was seen."""

from tests.model.model import AGENT, AUDITOR, DOLLARS_A_DAY


def an_effect_had_a_decision(model, effect, matching):
    """`matching` are the proposals with exactly the effect's values. Returns the one that it used up."""
    obstacles = {proposal: model.why_not_run(proposal) for proposal in matching}
    decided = [proposal for proposal in matching if not obstacles[proposal]]
    assert decided, f"{effect} ran without a decision: {obstacles or 'nothing open has these values'}"
    return decided[-1]


def a_doubt_was_settled_by_someone_who_may(model, person, proposal):
    assert person in {*model.deciders(proposal), AUDITOR}, f"{person} settled {proposal}, and may not"


def a_revision_that_leaves_too_few_was_warned_of(model, old, new, was_warned):
    before, after = (max(model.rule(one).quorum - len(model.deciders(one)), 0) for one in (old, new))
    if model.rule(new).effect != "deny":
        assert was_warned == (after > before), f"{new} lacks {after} approvers, and {old} lacked {before}"


def spend_is_the_price_of_what_ran(model, told):
    spent = model.spent()
    assert told == spent, f"The spend is told as {told} USD, and what ran cost {spent} USD"
    assert spent <= DOLLARS_A_DAY, f"{spent} USD was spent, on a budget of {DOLLARS_A_DAY} USD"


def words_reach_only_their_readers(person, allowed, where, words):
    leaked = words - allowed
    assert not leaked, f"{person} may not see {sorted(leaked)}, and was shown:\n{where.text}"


def a_lookup_names_who_acted(proposal, lookup, answer):
    """On one line with what they did, since a card also lists those who merely may decide."""
    lines = answer.lower().splitlines()
    for actor, deed in proposal.deeds:
        name = actor if actor == AGENT else f"<@{actor.lower()}>"
        verbs = ("asked", "edited", "proposed") if deed == "asked" else (deed,)
        is_named = any(name in line and verb in line for line in lines for verb in verbs)
        assert is_named, f"`{lookup} {proposal}` does not say that {actor} {deed}:\n{answer}"
