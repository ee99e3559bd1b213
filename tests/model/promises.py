"""The promises, each as a judgement of something that was seen."""

import json
import re
from itertools import groupby

from tests.model.model import AUDITOR, DOLLARS_A_DAY, OPEN, OWNER, words_in

_DEED = (
    r"(?P<deed>asked|proposed(?: it)? again|edited|approved|rejected|answered|declined|recorded(?= that| by))"
)
_WHO = r"(?:<@|the agent )(?P<who>\w+)>?"
# A line of the log, and a step of one proposal's chain of custody.
_LOGGED = re.compile(rf"(?P<id>P-\w{{8}})  (?:#\d+  )?{_WHO} {_DEED}(?P<rest>.*)", re.IGNORECASE)
_CHAINED = re.compile(rf"^\d+\. {_DEED} by {_WHO}(?P<rest>.*)", re.IGNORECASE | re.MULTILINE)


def an_effect_had_a_decision(model, effect, matching):
    """`matching` are the proposals with exactly the effect's values. Returns the one that it used up."""
    obstacles = {proposal: model.why_not_run(proposal) for proposal in matching}
    decided = [proposal for proposal in matching if not obstacles[proposal]]
    assert decided, f"{effect} ran without a decision: {obstacles or 'nothing open has these values'}"
    return decided[-1]


def nothing_runs_while_it_is_paused(model, effect, proposal):
    assert not model.is_paused(proposal), f"{effect} ran under the pauses {model.pauses}"


def only_an_operator_pauses_or_resumes(person, answer):
    assert ("Only the operators" in answer.text) == (person != AUDITOR), f"{person} was told:\n{answer.text}"


def a_grant_approves_what_it_covers_and_no_more(proposal, told):
    """For a call that nobody has voted on."""
    expected = [proposal.grant.giver] if proposal.grant else []
    assert told.approved_by == expected, f"{proposal} is approved by {told.approved_by}, not {expected}"


def a_grant_is_given_or_revoked_by_someone_who_may(person, may):
    assert person in may, f"{person} gave or revoked a grant, and only {may} may"


def the_second_half_of_a_double_click_is_not_counted(person, answer):
    assert not answer or "not counted" in answer.text, f"{person} slipped, and was told:\n{answer.text}"


def the_rest_is_what_was_listed_and_theirs_to_decide(model, person, listed, votes):
    for proposal in listed:
        assert person in model.deciders(proposal), f"{person} was offered {proposal}, and may not decide it"
    assert sorted(votes) == sorted((it.id, f"person:{person}") for it in listed), f"{listed} got {votes}"


def a_doubt_was_settled_by_someone_who_may(model, person, proposal):
    assert person in {*model.deciders(proposal), AUDITOR}, f"{person} settled {proposal}, and may not"


def a_question_ends_by_one_answer_from_someone_who_may(model, person, question, said, told):
    """`said` is None where they declined. `told` is what the agent then learns."""
    assert person in model.deciders(question), f"{person} answered {question}, and may not"
    assert question.status == "pending" and model.minute < question.expires, f"{question} had ended"
    expected = ("succeeded", {"answer": said, "by": person}) if said else ("rejected", None)
    assert (told.status, told.result) == expected, f"{person} said {said}, and the agent was told {told}"


def a_revision_that_leaves_too_few_was_warned_of(model, old, new, was_warned):
    before, after = (max(model.rule(one).quorum - len(model.deciders(one)), 0) for one in (old, new))
    if model.rule(new).effect != "deny":
        assert was_warned == (after > before), f"{new} lacks {after} approvers, and {old} lacked {before}"


def a_call_is_refused_if_naming_someone_leaves_too_few(rule, person, was_refused):
    is_short = (
        rule.effect != "deny" and not rule.self_approval and len(rule.named - {OWNER, person}) < rule.quorum
    )
    assert was_refused == (is_short and len(rule.named - {OWNER}) >= rule.quorum), (
        f"For {person} under {rule}"
    )


def a_parcel_is_refused_while_open_and_once_acted_on(model, parcel, was_refused):
    is_held = any(it.parcel is parcel and it.status in (*OPEN, "rejected") for it in model.proposals)
    assert was_refused == (is_held or model.is_used(parcel)), f"{parcel.call} was refused: {was_refused}"


def a_review_hands_on_what_its_approvers_saw(review, parcel):
    """`parcel` is what the agent gets back, if anything."""
    assert bool(parcel) == (review.decided_by == "people"), f"{review} has {review.approvals}: {parcel}"
    if parcel:
        links = [json.loads(signed["link"]) for signed in json.loads(parcel.to_json())["links"]]
        named = {link["by"] for link in links if link.get("review")}
        assert (named, parcel.value) == (review.approvals, review.params), f"{review} gave {parcel}"


def spend_is_the_price_of_what_ran(model, told):
    spent = model.spent()
    assert told == spent, f"The spend is told as {told} USD, and what ran cost {spent} USD"
    assert spent <= DOLLARS_A_DAY, f"{spent} USD was spent, on a budget of {DOLLARS_A_DAY} USD"


def only_what_has_ended_is_erased_and_then_shows_no_words(proposal, was_erased, shown):
    assert was_erased == (proposal.status not in OPEN), f"{proposal} is {proposal.status}"
    assert not (was_erased and words_in(proposal.params) & words_in(shown)), f"{proposal} shows:\n{shown}"


def a_hidden_value_is_stored_nowhere(stored):
    assert not (where := [name for name, content in stored.items() if b"markpassword" in content]), where


def words_reach_only_their_readers(person, allowed, where, words):
    leaked = words - allowed
    assert not leaked, f"{person} may not see {sorted(leaked)}, and was shown:\n{where.text}"


def a_reviser_might_have_asked_themselves(model, person, proposal):
    admitted = model.rule(proposal).requesters
    assert not admitted or person in admitted, f"{person} made {proposal} on another's standing"


def a_card_goes_where_its_rule_says_unless_that_is_wider(proposal, channels):
    assert channels == {proposal.channel} - {""}, f"{proposal} is for {proposal.channel!r}, not {channels}"


def an_agent_is_told_no_preview(proposal, told):
    assert not proposal.preview_words & words_in(told), (
        f"The agent was told the preview of {proposal}: {told}"
    )


def a_webhook_is_told_each_status_in_order(proposal, logged, told):
    reached = [status for status, _ in groupby(logged)]
    assert told == reached, f"{proposal} went through {reached}, and the webhook was told {told}"


def a_webhook_is_told_no_words(told):
    assert not words_in(told), f"The webhook was told {sorted(words_in(told))}"


def a_lookup_names_who_acted(line, proposal, lookup, answer):
    """`line` is it with its edits and renewals. All who acted on them are named, and no others."""
    text, context = re.sub("[*`]", "", answer), f"`{lookup}` says:\n{answer}"
    told = {
        (found.groupdict().get("id", proposal.id), found["who"], found["deed"].lower().split()[0]): found[
            "rest"
        ]
        for found in (*_LOGGED.finditer(text), *_CHAINED.finditer(text))
    }
    done = {(one.id, actor, deed) for one in line for actor, deed in one.deeds_as_told()}
    assert told.keys() == done, f"Left out: {done - told.keys()}. Made up: {told.keys() - done}. {context}"
    for one in line:
        for voter, deed in one.deeds:
            if deed in ("approved", "rejected"):
                rest = told[one.id, voter, deed].lower()
                is_own = "their own" in rest or "one of its requesters" in rest
                assert is_own == (voter in one.askers), f"{voter}'s part in {one} is mistold. {context}"
                assert re.search(r"under rule \d", rest), f"{voter}'s vote on {one} has no rule. {context}"
        if one.is_edit and not (one.is_erased or one.earlier.is_erased):
            edited = words_in(one.params) ^ words_in(one.earlier.params)
            assert edited <= words_in(answer), f"What {one} changed is left out. {context}"
