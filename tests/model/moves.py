"""The deck of moves. To add one, write a function under `@move`, and any new act that it needs in `World`.

A single move is made by anyone on anything, so it is often refused. A story lines up a sequence that chance
would seldom deal, and meets whatever the moves before it left behind.
"""

from dataclasses import dataclass, replace

from hypothesis import strategies as st

from relaine_bot.workspace import APPROVALS, FINANCE_PRIVATE, GENERAL
from tests.model.model import (
    ADA,
    AGENT,
    AUDITOR,
    BEN,
    CHLOE,
    DAY_MINUTES,
    DOLLARS_A_DAY,
    EVE,
    GUEST,
    LIFE_MINUTES,
    MEMBERS,
    NOTES,
    ORDERS,
    OWNER,
    PEOPLE,
    PURCHASES,
    QUESTIONS,
    REFUNDS,
    TASKS,
    Rule,
    family,
)

DECK = []

one_of = st.sampled_from
members, anyone = one_of(MEMBERS), one_of(PEOPLE)
outsiders, assignees = one_of((ADA, EVE, GUEST)), one_of((None, ADA, GUEST, BEN))
calls = one_of(("send_note", "buy_clip", "buy_ads"))
dollars = st.integers(2, 5)
# Which of the things that a move could be about, counted from the newest.
nth = st.integers(0, 3)
rules = st.builds(
    Rule,
    one_of(("review", "review", "allow", "deny")),
    one_of(((ADA, BEN, CHLOE), (BEN, CHLOE), (ADA, EVE), MEMBERS)),
    one_of((2, 1)),
    st.booleans(),
)


@dataclass(frozen=True)
class Move:
    play: object
    arguments: dict

    def __repr__(self):
        return f"{self.play.__name__}({', '.join(f'{k}={v!r}' for k, v in self.arguments.items())})"


def move(copies=1, **arguments):
    def add(play):
        DECK.extend([st.fixed_dictionaries(arguments).map(lambda drawn: Move(play, drawn))] * copies)
        return play

    return add


def pick(things, nth):
    things = list(things)
    return things[-1 - nth % len(things)] if things else None


def that_is(world, statuses, nth):
    """Failing that, any proposal, so that the act is also tried where it must be refused."""
    proposals = world.model.proposals
    return pick([proposal for proposal in proposals if proposal.status in statuses] or proposals, nth)


def channel_of(world, person, nth):
    return pick((key for key, channel in world.model.channels.items() if person in channel.readers), nth)


async def under(world, family, rule):
    if world.model.rules[family] != rule:
        await world.set_rule(family, rule)


async def under_review(world, family):
    await under(world, family, replace(world.model.rules[family], effect="review"))


async def deciders_of(world, proposal):
    """Enough of them, if need be under another rule."""
    if len(world.model.deciders(proposal)) < world.model.rule(proposal).quorum:
        await world.set_rule(family(proposal.action), Rule())
    return sorted(world.model.deciders(proposal))


async def carry_out(world, proposal, ok=True):
    """Has it approved and run, as far as the bot lets it. With `ok=None`, it ends in doubt."""
    for person in await deciders_of(world, proposal) if proposal else ():
        if proposal.status == "pending":
            await world.approve(person, proposal, line_drops=ok is None)
    if proposal and proposal.status == "approved" and await world.claim(proposal):
        await world.report(proposal, ok)


async def new_task(world, person, channel, assignee=None):
    await under_review(world, TASKS)
    await carry_out(world, await world.ask_in_words(person, channel, assignee))
    return max(world.model.tasks)


# Single moves


@move(2, person=anyone, where=nth, assignee=assignees, by_form=st.booleans())
async def ask_for_a_task(world, person, where, assignee, by_form):
    ask = world.ask_by_form if by_form else world.ask_in_words
    await ask(person, channel_of(world, person, where), assignee)


@move(2, person=members, where=nth, clip=one_of(("intro", "teaser")))
async def ask_by_usage(world, person, where, clip):
    await world.ask_by_usage(person, channel_of(world, person, where), clip)


@move(2, person=members, where=nth, which=nth, assignee=assignees)
async def ask_for_a_change(world, person, where, which, assignee):
    number = pick(world.model.tasks, which) or await new_task(world, BEN, FINANCE_PRIVATE)
    await world.ask_for_change(person, channel_of(world, person, where), number, assignee)


@move(2, which=nth, statuses=one_of((["succeeded"], ["superseded", "rejected", "expired"])))
async def erase(world, which, statuses):
    """Not what wrote a task, whose row the model would see change with no decision."""
    others = [proposal for proposal in world.model.proposals if not proposal.task]
    if proposal := pick([it for it in others if it.status in statuses] or others, which):
        await world.erase(proposal)


@move(2, action=calls, thing=one_of(("intro", "outro")), dollars=dollars)
async def call(world, action, thing, dollars):
    await world.call(action, thing, dollars)


@move(
    2, person=members, which=nth, field=one_of(("title", "description")), assignee=assignees, dollars=dollars
)
async def edit(world, person, which, field, assignee, dollars):
    if proposal := that_is(world, ["pending"], which):
        await world.edit(person, proposal, [field], assignee, dollars)


@move(person=members, which=nth)
async def propose_again(world, person, which):
    if proposal := that_is(world, ["expired", "stale"], which):
        await world.propose_again(person, proposal)


@move(3, person=anyone, which=nth)
async def approve(world, person, which):
    if proposal := that_is(world, ["pending"], which):
        await world.approve(person, proposal)


@move(person=members, which=nth)
async def reject(world, person, which):
    if proposal := that_is(world, ["pending"], which):
        await world.reject(person, proposal)


@move(2, which=nth, ok=one_of((True, False, None)))
async def see_one_through(world, which, ok):
    await carry_out(world, that_is(world, ["pending", "approved"], which), ok)


@move(which=nth)
async def claim(world, which):
    if proposal := pick((p for p in world.model.proposals if p.action in ("send_note", "buy_ads")), which):
        await world.claim(proposal)


@move(2, family=one_of((TASKS, NOTES, PURCHASES)), rule=rules)
async def change_a_rule(world, family, rule):
    await world.set_rule(family, rule)


@move(which=nth)
async def turn_a_channel_private(world, which):
    public = [key for key, channel in world.model.channels.items() if not channel.private and key != GENERAL]
    await world.turn_private(pick(public, which) or world.open_channel())


@move()
async def restart(world):
    await world.restart()


@move(minutes=one_of((25, 50)))
async def wait(world, minutes):
    await world.wait(minutes)


@move(person=outsiders)
async def browse(world, person):
    await world.browse(person)


# Stories


@move(dollars=dollars)
async def edit_a_price(world, dollars):
    await under_review(world, PURCHASES)
    first = await world.call("buy_ads", "spring", 1)
    editor, *_ = await deciders_of(world, first)
    await carry_out(world, await world.edit(editor, first, dollars=dollars) or first)


@move(action=one_of(("buy_ads", "buy_clip")), dollars=dollars, happened=st.booleans())
async def doubt_a_purchase_and_retry_it(world, action, dollars, happened):
    await under_review(world, PURCHASES)
    first = await world.call(action, "summer", 1)
    await carry_out(world, first, ok=None)
    await world.settle((await deciders_of(world, first))[0], first, happened)
    await carry_out(world, await world.retry(first, dollars))


@move()
async def report_a_success_after_it_did_not_happen(world):
    await under_review(world, PURCHASES)
    doubted = await world.call("buy_ads", "spring", 1)
    await carry_out(world, doubted, ok=None)
    if await world.settle((await deciders_of(world, doubted))[0], doubted, False):
        await world.report(doubted, True)


@move()
async def ask_for_a_dollar_more_than_is_left(world):
    await under_review(world, PURCHASES)
    proposal = await world.call("buy_ads", "winter", DOLLARS_A_DAY - world.model.spent() + 1)
    await carry_out(world, proposal)
    world.tally["the budget stopped a purchase"] += proposal.status == "failed"


@move(third=calls)
async def put_a_batch_to_two_people(world, third):
    await under(world, PURCHASES, Rule(approvers=(ADA, BEN, CHLOE), quorum=2))
    clip, *_ = await world.batch(["buy_clip", "buy_ads", third])
    for person in (BEN, BEN, CHLOE):
        await world.approve(person, clip)


@move(effect=one_of(("deny", "review")))
async def tighten_a_rule_before_the_claim(world, effect):
    await under(world, NOTES, Rule("allow"))
    doubted, unclaimed = await world.call("send_note"), await world.call("send_note")
    await carry_out(world, doubted, ok=None)
    await world.set_rule(NOTES, Rule(effect))
    await world.claim(unclaimed)
    for settler in (OWNER, AUDITOR, BEN):
        if doubted.status == "in_doubt":
            await world.settle(settler, doubted, True)


@move(minutes=one_of((DAY_MINUTES, LIFE_MINUTES)))
async def come_back_too_late(world, minutes):
    await under(world, NOTES, Rule("allow"))
    await under_review(world, TASKS)
    allowed, asked = await world.call("send_note"), await world.ask_by_form(ADA, GENERAL)
    await world.wait(minutes)
    await world.claim(allowed)
    await world.approve((await deciders_of(world, asked))[0], asked)
    await world.propose_again(BEN, asked)


@move(assignee=outsiders, approver=one_of((ADA, EVE)))
async def edit_a_private_request_for_new_readers(world, assignee, approver):
    await under(world, TASKS, Rule())
    first = await world.ask_by_form(BEN, FINANCE_PRIVATE)
    edited = await world.edit(CHLOE, first, ["title", "description"], assignee)
    await world.set_rule(TASKS, Rule(approvers=(approver, BEN)))
    await world.approve(BEN, first)
    await carry_out(world, edited)


@move(assignee=outsiders)
async def reject_in_private_once_an_approver_has_gone(world, assignee):
    await under(world, TASKS, Rule(approvers=(ADA, BEN)))
    proposal = await world.ask_in_words(CHLOE, FINANCE_PRIVATE, assignee)
    await world.set_rule(TASKS, Rule())
    await world.reject(BEN, proposal)


@move(asker=one_of((BEN, ADA)))
async def renew_a_change_once_its_task_is_private(world, asker):
    channel = world.open_channel()
    number = await new_task(world, BEN, channel)
    theirs, bens = [await world.ask_for_change(person, GENERAL, number) for person in (asker, BEN)]
    await world.turn_private(channel)
    await carry_out(world, await world.ask_for_change(CHLOE, GENERAL, number))
    await world.edit(BEN, theirs)
    await carry_out(world, bens)
    await carry_out(world, await world.propose_again(CHLOE, bens))


@move(order=one_of(ORDERS), is_refunded=st.booleans())
async def move_an_order_under_a_refund(world, order, is_refunded):
    await under(world, REFUNDS, Rule(requesters=(ADA, BEN, AGENT), channel=FINANCE_PRIVATE))
    adas, agents = await world.ask_for_refund(ADA, GENERAL, order), await world.call(REFUNDS, order)
    await (carry_out(world, adas) if is_refunded else world.change_customer(order))
    await carry_out(world, agents)
    await world.propose_again(CHLOE, agents)
    await world.change_customer(order)


@move(order=one_of(ORDERS), where=one_of((GENERAL, FINANCE_PRIVATE)))
async def lose_the_standing_to_ask_for_a_refund(world, order, where):
    await under(world, REFUNDS, Rule(requesters=(BEN,), channel=APPROVALS))
    bens = await world.ask_for_refund(BEN, where, order)
    await world.edit(CHLOE, bens)
    await world.set_rule(REFUNDS, Rule(requesters=(CHLOE,), channel=APPROVALS))
    await world.approve(CHLOE, bens)
    await carry_out(world, await world.ask_for_refund(CHLOE, where, order))


@move(order=one_of(ORDERS), stranger=one_of((ADA, GUEST)))
async def name_an_approver_and_then_a_stranger(world, order, stranger):
    rule = Rule(approvers=(BEN, CHLOE, EVE), quorum=2, self_approval=False, channel=FINANCE_PRIVATE)
    await under(world, REFUNDS, rule)
    await world.call_for(BEN, REFUNDS, order)
    await world.set_rule(REFUNDS, replace(rule, quorum=1))
    bens = await world.call_for(BEN, REFUNDS, order)
    await world.approve(BEN, bens)
    await world.approve(BEN, await world.edit(CHLOE, bens))
    await carry_out(world, await world.call_for(stranger, REFUNDS, order))


@move(is_own_first=st.booleans(), restarts=st.booleans())
async def give_a_grant_use_it_up_and_revoke_it(world, is_own_first, restarts):
    await under(world, NOTES, Rule(self_approval=False, has_grant=True))
    first, waiting = [await world.call(NOTES, "the team") for _ in range(2)]
    if is_own_first:
        await world.call_for(BEN, NOTES, "the team")
    grant = await world.approve_similar(BEN, first)
    await world.claim(waiting)
    await world.call(NOTES, "the press")
    covered = await world.call(NOTES, "the team")
    if restarts:
        await world.restart()
    await world.call(NOTES, "the team")
    await world.revoke(CHLOE, grant)
    await world.claim(covered)


@move(rule=rules, choices=one_of(([], ["Approve", "Reject"])), first=anyone, declines=st.booleans())
async def take_a_question_for_a_call_and_answer_it_twice(world, rule, choices, first, declines):
    await under(world, QUESTIONS, replace(rule, effect="allow"))
    question = await world.ask_a_question(choices)
    await world.approve(BEN, question)
    await world.set_rule(QUESTIONS, rule)
    await world.answer(first, question, declines)
    await under_review(world, QUESTIONS)
    for person in sorted(world.model.deciders(question))[:2]:
        await world.answer(person, question)
    await world.claim(question)


@move(person=one_of((BEN, CHLOE)))
async def reject_the_rest_of_a_burst(world, person):
    await under(world, NOTES, Rule(self_approval=False))
    await world.call_for(person, "send_note", "intro")
    await world.batch(["send_note", "send_note"])
    await world.reject_the_rest(person)


@move(action=calls, stranger=members, restarts=st.booleans())
async def pause_twice_approve_and_lift_one_pause_at_a_time(world, action, stranger, restarts):
    await under_review(world, TASKS)
    await under_review(world, family(action))
    task, call = await world.ask_in_words(BEN, GENERAL), await world.call(action, f"held {len(world.story)}")
    await world.pause(AUDITOR, "*")
    await world.pause(AUDITOR, "*", AGENT)
    await carry_out(world, task)
    await carry_out(world, call)
    if restarts:
        await world.restart()
    await world.resume(stranger)
    await world.resume(AUDITOR, "*")
    await carry_out(world, call)
    await world.resume(AUDITOR)
    await carry_out(world, call)


@move(restarts=st.booleans())
async def come_to_ask_for_a_passkey_and_then_lose_it(world, restarts):
    await under(world, QUESTIONS, Rule())
    await under(world, NOTES, Rule())
    clicked, signed, unclaimed = [await world.call(NOTES) for _ in range(3)]
    await world.approve(BEN, clicked)
    bens = await world.enrol(BEN, CHLOE)
    await world.set_rule(NOTES, Rule(passkey=True))
    await world.claim(clicked)
    await world.approve(CHLOE, signed)
    await world.sign(CHLOE, signed, bens)
    await world.claim(signed)
    if restarts:
        await world.restart()
    for call in (signed, unclaimed):
        await world.sign(BEN, call, bens)
    await carry_out(world, signed)
    await world.remove_passkey(BEN)
    await world.claim(unclaimed)
    await world.set_rule(NOTES, Rule())


@move(effect=one_of(("review", "allow")), restarts=st.booleans())
async def bring_a_parcel_thrice_have_one_reviewed_and_revoke_a_key(world, effect, restarts):
    before, agents = world.model.rules[NOTES], ("extractor", "calculator")
    await world.set_rule(NOTES, Rule(effect, custody=agents))
    await world.claim(await world.call_from(await world.new_parcel(agents[::-1])))
    parcel = await world.new_parcel(agents)
    first = await world.call_from(parcel)
    await world.call_from(parcel)
    await carry_out(world, await world.edit(CHLOE, first) or first)
    if restarts:
        await world.restart()
    await world.call_from(parcel)
    review = await world.edit(CHLOE, await world.ask_for_review(agents))
    await carry_out(world, review)
    await world.fetch_review(review)
    other = await world.call_from(await world.new_parcel(agents))
    await world.revoke_a_key("extractor")
    await carry_out(world, other)
    await world.set_rule(NOTES, before)
