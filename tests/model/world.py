"""The acts. Each goes through a door, tells the model what came of it, and is followed by every check.

Any act may be refused, or find no button to press. It then returns None, and is checked all the same.
"""

import re
from contextlib import suppress
from functools import wraps

import pytest

from relaine_bot.client import NoResult, Refused, StillWaiting
from relaine_bot.domain import Refused as RefusedByTheGate
from relaine_bot.evidence import OPERATOR
from relaine_bot.ledger.erasing import ON_REQUEST, erase
from relaine_bot.ledger.passkeys import remove
from relaine_bot.workspace import APPROVALS, FINANCE_PRIVATE, GENERAL
from tests.model import promises
from tests.model.doors import APPROVE, SIMILAR, is_form, is_of_batch
from tests.model.model import (
    AGENT,
    AUDITOR,
    BEN,
    CHLOE,
    EVE,
    GRANT_MINUTES,
    NOTES,
    OWNER,
    PEOPLE,
    QUESTION,
    REFUNDS,
    Channel,
    Grant,
    Parcel,
    Proposal,
    family,
    words_in,
)
from tests.model.watching import Watcher
from tests.support import passkeys
from tests.support.agents import hang_up
from tests.support.bot import id_of
from tests.support.bot import labels as labels_of
from tests.support.signers import Signers

# The acts that a run must see take effect, by name.
ACTS = []


def channels(agents_in_private):
    return {
        GENERAL: Channel(set(PEOPLE)),
        FINANCE_PRIVATE: Channel({BEN, CHLOE}, private=True),
        APPROVALS: Channel({BEN, CHLOE, EVE}, private=agents_in_private),
    }


def act(method):
    @wraps(method)
    async def checked(world, *args, **kwargs):
        arguments = [*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())]
        world.story.append(f"{method.__name__}({', '.join(arguments)})")
        outcome = await method(world, *args, **kwargs)
        world.story[-1] += f" -> {outcome}"
        await world.watcher.check()
        world.tally[method.__name__] += bool(outcome)
        return outcome

    ACTS.append(method.__name__)
    return checked


class World:
    def __init__(self, model, doors, tally):
        self.model, self.doors, self.tally = model, doors, tally
        self.watcher = Watcher(model, doors, tally)
        self.story = []
        self._signers = Signers(doors.bot)

    # People ask

    @act
    async def ask_in_words(self, person, channel, assignee=None):
        params = self._typed(person, ["title"], assignee)
        text = f'add "{params["title"]}"' + (f" for <@{assignee}>" if assignee else "")
        return await self._request(person, channel, text, "create_task", params)

    @act
    async def ask_by_form(self, person, channel, assignee=None):
        params, why = self._typed(person, ["title", "description"], assignee), self.model.word("why", person)
        form = await self.doors.command(person, "", channel)
        made = await self._fill_in(person, form, params | {"form:why": why})
        return made and self._add(Proposal(made, "create_task", params, channel, [person], why))

    @act
    async def ask_by_usage(self, person, channel, clip):
        params, why = {"clip": clip} | self._typed(person, ["text"]), self.model.word("why", person)
        text = f"Buy clip {clip} “{params['text']}” because {why}"
        return await self._request(person, channel, text, "buy_clip", params, why)

    @act
    async def ask_for_change(self, person, channel, number, assignee=None):
        params = self._typed(person, [] if assignee else ["title"], assignee)
        text = (
            f"assign #{number} to <@{assignee}>" if assignee else f'rename #{number} to "{params["title"]}"'
        )
        return await self._request(person, channel, text, "update_task", params | {"task_id": number})

    @act
    async def ask_for_refund(self, person, channel, order):
        params = self._typed(person, ["text"]) | {"order": order}
        return await self._request(person, channel, f"refund {order} {params['text']}", REFUNDS, params)

    @act
    async def edit(self, person, old, fields=("title",), assignee=None, dollars=None):
        """A task takes `fields` and `assignee`. A call gets a new text, and ads a new price too."""
        if old.action.endswith("_task"):
            values = self._typed(person, fields, assignee)
        else:
            values = self._typed(person, ["text"])
            values |= {"dollars": dollars} if dollars and old.action == "buy_ads" else {}
        why = self.model.word("why", person)
        form = await self._press(person, old, ("Edit",))
        entered = values | {"form:why": why}
        answer = is_form(form) and await self.doors.submit(person, form, entered)
        if is_warned := _warns(answer):
            answer = await self.doors.submit(
                person, self.doors.ws.modal(person), entered | {"form:anyway": "yes"}
            )
        if made := _proposed(answer):
            old.is_void = True
            old.deeds.add((person, "edited"))
            return self._add_after(old, made, person, old.params | values, why, is_warned)
        return None

    @act
    async def propose_again(self, person, old):
        answer = await self._press(person, old, ("Propose again",))
        if is_warned := _warns(answer):
            await self.doors.ws.click(person, answer, "Propose again anyway")
            answer = await self.doors.bot.shows(answer, "Proposed again")
        made = _proposed(answer)
        return made and self._add_after(old, made, person, old.params, old.why, is_warned)

    # People decide

    @act
    async def approve(self, person, proposal, line_drops=False):
        surface = await self.doors.find(person, proposal, APPROVE)
        if surface is None:
            return None
        covered = self._on_card(surface, proposal)
        for member in covered:
            if words_in(member.params) <= words_in(surface.text):
                self.model.approve(person, member)
        self.doors.provider.script = [hang_up] if line_drops and proposal.action != REFUNDS else []
        answer, slip = await self.doors.double_click(person, surface, APPROVE)
        promises.the_second_half_of_a_double_click_is_not_counted(person, slip)
        return self._voted(person, covered, "approved", answer)

    @act
    async def enrol(self, person, approver):
        device, name = await passkeys.register(self.doors.bot, person)
        with pytest.raises(RefusedByTheGate):
            await passkeys.click_approve(self.doors.bot, person, name)
        await passkeys.click_approve(self.doors.bot, approver, name)
        self.model.passkeys[person] = device
        return device

    @act
    async def sign(self, person, proposal, device):
        """It goes in where the page does."""
        self.model.approve(person, proposal, device)
        with suppress(RefusedByTheGate):
            await passkeys.sign(self.doors.bot, person, device, proposal.id)
            proposal.deeds.add((person, "approved"))
            return proposal

    @act
    async def remove_passkey(self, person):
        code = self.model.passkeys.pop(person).as_key_of(person).code
        return await self.doors.bot.running.gate.ledger.write(lambda tx: remove(tx, code))

    @act
    async def approve_similar(self, person, proposal):
        form, model = await self._press(person, proposal, SIMILAR), self.model
        if not is_form(form) or "gave the grant" not in (await self.doors.submit(person, form, {})).text:
            return None
        promises.a_grant_is_given_or_revoked_by_someone_who_may(person, model.deciders(proposal))
        model.approve(person, proposal)
        proposal.deeds.add((person, "approved"))
        grant = Grant(f"G{proposal.id[1:]}", person, proposal.params["to"], model.minute + GRANT_MINUTES)
        model.grants.append(grant)
        for other in model.proposals:
            if other.action == NOTES and other.status == "pending" and not other.approvals:
                model.cover(other)
                told = await self.doors.agent.get(other.id)
                promises.a_grant_approves_what_it_covers_and_no_more(other, told)
        return grant

    @act
    async def revoke(self, person, grant):
        tally = self.doors.bot.card(grant.id)
        if not tally or "You revoked" not in (await self.doors.press(person, tally, ("Revoke",))).text:
            return None
        may = {grant.giver, OWNER, *self.model.rules[NOTES].named}
        promises.a_grant_is_given_or_revoked_by_someone_who_may(person, may)
        grant.is_ended = True
        return grant

    @act
    async def reject(self, person, proposal):
        """An agent's card takes the reason with the rejection, and a person's takes it afterwards."""
        labels = ("Reject with a reason",) if AGENT in proposal.requesters else ("Reject",)
        surface = await self.doors.find(person, proposal, labels)
        if surface is None:
            return None
        reason = self.model.word("reason", person)
        answer = form = await self.doors.press(person, surface, labels)
        if "Add a reason" in answer.text:
            form = await self.doors.press(person, answer, ("Add a reason",))
        if is_form(form):
            last = await self.doors.submit(person, form, {"reason": reason})
            answer = last if answer is form else answer
        rejected = self._voted(person, self._on_card(surface, proposal), "rejected", answer)
        for member in rejected or ():
            member.is_void, member.reason = True, reason
        return rejected

    @act
    async def reject_the_rest(self, person):
        """From Home. The agent calls once more while the form is open, and the form is sent twice."""
        doors, model = self.doors, self.model
        await doors.open_home(person)
        if "Reject the rest" not in labels_of(home := doors.ws.home(person)):
            return None
        form = await doors.press(person, home, ("Reject the rest",))
        listed = [proposal for proposal in model.proposals if proposal.id in form.text]
        await self.call("send_note")
        reason, before = model.word("reason", person), len(doors.bot.events("review"))
        for _ in range(2):
            await doors.submit(person, form, {"reason": reason})
        votes = [(vote["proposal_id"], vote["actor"]) for vote in doors.bot.events("review")[before:]]
        promises.the_rest_is_what_was_listed_and_theirs_to_decide(model, person, listed, votes)
        for proposal in listed:
            proposal.deeds.add((person, "rejected"))
            proposal.is_void, proposal.reason = True, reason
        return listed

    @act
    async def settle(self, person, proposal, happened):
        label = "It happened" if happened else "It did not happen"
        await self._press(person, proposal, (label,))
        if proposal.status != "in_doubt" or (await self.doors.agent.get(proposal.id)).status == "in_doubt":
            return None
        promises.a_doubt_was_settled_by_someone_who_may(self.model, person, proposal)
        proposal.happened = happened
        proposal.deeds.add((person, "recorded"))
        return proposal

    @act
    async def answer(self, person, question, declines=False):
        """With its first choice, or in the form."""
        said = None if declines else next(iter(question.params["choices"]), self.model.word("answer", person))
        answer = await self._press(person, question, ("Decline",) if declines else ("Answer",))
        if is_form(answer):
            answer = await self.doors.submit(person, answer, {"answer": said})
        if not answer or "Nothing was changed" in answer.text:
            return None
        told = await self.doors.agent.get(question.id)
        promises.a_question_ends_by_one_answer_from_someone_who_may(self.model, person, question, said, told)
        question.reason = said or ""
        question.deeds.add((person, "declined" if declines else "answered"))
        return question

    @act
    async def browse(self, person):
        for lookup in ("pending", "tasks", "audit", "spend"):
            await self.doors.command(person, lookup)
        await self.watcher.pry(person, again=True)
        return True

    # The agent

    @act
    async def call(self, action, thing="intro", dollars=1):
        call, why = self._call(action, thing, dollars), self.model.word("why")
        return self._add_call(await self.doors.agent.propose(**call, rationale=why), call, why)

    @act
    async def call_for(self, person, action, thing):
        call, why, told = self._call(action, thing, 1), self.model.word("why"), None
        with suppress(Refused):
            told = await self.doors.agent.propose(**call, rationale=why, on_behalf_of=person)
        rule = self.model.rules[family(action)]
        promises.a_call_is_refused_if_naming_someone_leaves_too_few(rule, person, was_refused=not told)
        return told and self._add_call(told, call, why, on_behalf_of=person)

    async def new_parcel(self, agents):
        call = self._call(NOTES, "the tax office", 1)
        return Parcel(call, agents, await self._signers.through(" ".join(agents), call["params"]))

    @act
    async def call_from(self, parcel):
        """Its last agent first hands it on once more, unchanged, so that no call joins an earlier one."""
        parcel.signed = await self._signers.step(parcel.agents[-1], parcel.call["params"], parcel.signed)
        told = None
        with suppress(Refused):
            told = await self.doors.agent.propose(NOTES, parcel.signed)
        promises.a_parcel_is_refused_while_open_and_once_acted_on(self.model, parcel, was_refused=not told)
        return told and self._add_call(told, parcel.call, "", parcel=parcel)

    @act
    async def ask_for_review(self, agents):
        call = {"action": NOTES, "params": {"text": self.model.word("text"), "to": "the tax office"}}
        parcel = Parcel(call, agents, await self._signers.through(" ".join(agents), call["params"]))
        with pytest.raises(StillWaiting) as waiting:
            await self.doors.review(NOTES, parcel.signed)
        return self._add_call(waiting.value.proposal, call, "", parcel=parcel, is_review=True)

    @act
    async def fetch_review(self, review):
        """It brings the same parcel again, as after a crash."""
        checked = None
        with suppress(StillWaiting):
            checked = await self.doors.review(NOTES, review.parcel.signed)
        promises.a_review_hands_on_what_its_approvers_saw(review, checked)
        return bool(checked)

    @act
    async def revoke_a_key(self, agent):
        await self._signers.revoke(agent)
        for proposal in self.model.proposals:
            if proposal.parcel and agent in proposal.parcel.agents:
                proposal.parcel.is_revoked = True
        return True

    @act
    async def ask_a_question(self, choices):
        params = {"question": self.model.word("question"), "choices": choices}
        with pytest.raises(NoResult) as unanswered:
            await self.doors.agent.ask(**params, timeout=0)
        return self._add_call(unanswered.value.proposal, {"action": QUESTION, "params": params}, "")

    @act
    async def batch(self, actions):
        title = self.model.word("batch")
        calls = [self._call(action, f"part {len(self.story)}.{n}", 1) for n, action in enumerate(actions)]
        told = await self.doors.agent.propose_batch(title, calls)
        return [self._add_call(one, call, title) for one, call in zip(told, calls, strict=True)]

    @act
    async def claim(self, proposal):
        agent = self.doors.agent
        try:
            claimed = await agent.claim(await agent.get(proposal.id))
        except Refused:
            return None
        is_same = (claimed.action, claimed.params) == (proposal.action, proposal.params | proposal.hidden)
        return self.watcher.ran(f"The claim of {claimed.action} {claimed.params}", [proposal] * is_same)

    @act
    async def report(self, proposal, ok):
        """Its word that a call failed frees no money: somebody may have billed for it."""
        with suppress(Refused):
            told = await self.doors.agent.report(proposal.id, ok=ok, output=proposal.hidden or None)
            proposal.happened = ok or proposal.happened
            return told.status.value

    @act
    async def retry(self, old, dollars):
        """It first leaves the price unsaid, as an agent written for a fixed price would."""
        call = self._call(old.action, old.params.get("clip") or old.params.get("campaign"), dollars)
        stated = {name: call[name] for name in ("cost", "subject") if name in call}
        for terms in ({}, stated):
            with suppress(Refused):
                told = await self.doors.agent.report_findings(
                    old.id, f"Flaw {len(self.story)}", retry=call["params"], **terms
                )
                return self._add_call(told, call, "", earlier=old)
        return None

    # Around the bot

    @act
    async def pause(self, person, glob, agent=None):
        answer = await self.doors.command(person, f"pause {glob}" + (f" --agent {agent}" if agent else ""))
        promises.only_an_operator_pauses_or_resumes(person, answer)
        if person == AUDITOR:
            self.model.pauses.add((glob, agent))
        return person == AUDITOR

    @act
    async def resume(self, person, glob=None):
        """With a glob, it lifts only the pause that has that glob and names no agent."""
        promises.only_an_operator_pauses_or_resumes(
            person, await self.doors.command(person, f"resume {glob or ''}")
        )
        if person == AUDITOR:
            self.model.pauses = self.model.pauses - {(glob, None)} if glob else set()
        return person == AUDITOR

    @act
    async def set_rule(self, family, rule):
        for grant in self.model.grants if family == NOTES and rule != self.model.rules[NOTES] else ():
            grant.is_ended = True
        self.model.rules[family] = rule
        await self.doors.set_rules(self.model.rules)
        return True

    @act
    async def erase(self, proposal):
        """Through the ledger, since a command would not have the bot's clock."""
        ledger = self.doors.bot.running.gate.ledger
        done = await ledger.write(lambda tx: erase(ledger, proposal.id, OPERATOR, ON_REQUEST, within=tx))
        proposal.is_erased |= done
        for grant in self.model.grants:
            grant.is_ended |= done and grant.id[1:] == proposal.id[1:]
        stored = self.doors.bot.rows("SELECT body FROM payloads WHERE proposal_id = ?", proposal.id)
        shown = f"{stored} {(await self.doors.command(AUDITOR, f'show {proposal.id}')).text}"
        own = shown.partition("With its edits and renewals")[0]
        promises.only_what_has_ended_is_erased_and_then_shows_no_words(proposal, proposal.is_erased, own)
        self.watcher.recheck_spend()
        return done

    @act
    async def change_customer(self, order):
        self.model.orders[order] = self.model.word("customer"), self.model.orders[order][1]
        return True

    def open_channel(self):
        key = f"C0ROOM{len(self.model.channels):03}"
        self.model.channels[key] = Channel({BEN, CHLOE})
        self.doors.arrange_channels()
        return key

    @act
    async def turn_private(self, channel):
        self.model.channels[channel].private = True
        self.doors.arrange_channels()
        return True

    @act
    async def restart(self):
        await self.doors.restart()
        self.watcher.recheck_spend()
        return True

    @act
    async def wait(self, minutes):
        self.model.minute += minutes
        await self.doors.wait(minutes)
        return True

    def _typed(self, person, fields, assignee=None):
        values = {name: self.model.word(name, person) for name in fields}
        return values | ({"assignee": assignee} if assignee else {})

    def _call(self, action, thing, dollars):
        call = {"action": action, "params": {"text": self.model.word("text")}}
        if action == "send_note":
            call["params"] |= {"password": self.model.word("password"), "to": thing}
        if action == "buy_clip":
            call["params"] |= {"clip": thing}
        if action == REFUNDS:
            call["params"] |= {"order": thing}
        if action == "buy_ads":
            call["params"] |= {"campaign": thing, "dollars": dollars}
            call |= {"cost": f"{dollars} USD", "subject": f"campaign={thing}"}
        return call

    async def _request(self, person, channel, text, action, params, why=""):
        answer = await self.doors.command(person, text, channel)
        if "P-" not in answer.text:
            return None
        made = id_of(answer)
        if await self.doors.was_declined(made):
            self._add(Proposal(made, action, {"text": text}, channel, [person], is_void=True))
            return None
        return self._add(Proposal(made, action, params, channel, [person], why))

    async def _press(self, person, proposal, labels):
        surface = await self.doors.find(person, proposal, labels)
        return surface and await self.doors.press(person, surface, labels)

    async def _fill_in(self, person, form, values):
        """Where the rules deny tasks, the form that opens is another action's."""
        is_for_a_task = is_form(form) and any(block.get("block_id") == "title" for block in form.blocks)
        return _proposed(await self.doors.submit(person, form, values)) if is_for_a_task else None

    def _add(self, proposal):
        proposal.deeds.add((proposal.requesters[-1], "asked"))
        proposal.on_behalf_of = proposal.earlier and proposal.earlier.on_behalf_of
        return self.model.add(proposal)

    def _add_after(self, old, made, person, params, why, is_warned):
        requesters = [*old.requesters, person]
        new = self._add(
            Proposal(made, old.action, params, old.channel, requesters, why, earlier=old, parcel=old.parcel)
        )
        new.hidden, new.is_review = old.hidden, old.is_review
        promises.a_reviser_might_have_asked_themselves(self.model, person, new)
        promises.a_revision_that_leaves_too_few_was_warned_of(self.model, old, new, is_warned)
        return new

    def _add_call(self, told, call, why, earlier=None, on_behalf_of=None, parcel=None, is_review=False):
        action, params = call["action"], dict(call["params"])
        hidden = {"password": params.pop("password")} if "password" in params else {}
        made = self._add(
            Proposal(
                told.id,
                action,
                params,
                APPROVALS,
                [OWNER, AGENT],
                why,
                told.batch,
                earlier,
                hidden=hidden,
                parcel=parcel,
                is_review=is_review,
            )
        )
        made.on_behalf_of = on_behalf_of or made.on_behalf_of
        self.model.cover(made)
        promises.a_grant_approves_what_it_covers_and_no_more(made, told)
        return made

    def _on_card(self, surface, proposal):
        if is_of_batch(surface, proposal):
            return [member for member in self.model.proposals if member.batch == proposal.batch]
        return [proposal]

    def _voted(self, person, covered, deed, answer):
        """A batch's answer gives only a count, so there the rules say which of its calls were voted on."""
        if f"You {deed}" not in answer.text:
            return None
        if len(covered) > 1:
            covered = [p for p in covered if p.status == "pending" and person in self.model.deciders(p)]
            self.tally["a vote on a batch"] += 1
        for proposal in covered:
            proposal.deeds.add((person, deed))
        return covered


def _warns(answer):
    return bool(answer) and "Go on anyway" in answer.text


def _proposed(answer):
    found = answer and re.search(r"(?:Proposed (?:again )?as|A rule decided) \W*(P-\w{8})", answer.text)
    return found[1] if found else None
