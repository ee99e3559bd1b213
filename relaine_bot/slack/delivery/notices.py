"""Tells people what has happened. Each notice is drawn from the state at the moment it is sent."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from relaine_bot.domain import Proposal, is_batch_id
from relaine_bot.domain.people import people_in
from relaine_bot.evidence import BrokenLink, Label
from relaine_bot.gate.asking.people import Posted
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.reported_faults import ReportedFault
from relaine_bot.logs import log
from relaine_bot.operations.exporting import Exports
from relaine_bot.policy.meaning import differences
from relaine_bot.slack.cards import Cards
from relaine_bot.slack.delivery.bursts import Bursts
from relaine_bot.slack.delivery.quoting import Quoting
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.transport.web_api import SlackRefused
from relaine_bot.slack.views import notices, reach, upkeep
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.card import fault_card
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Place, Topic
from relaine_bot.wording import _

_CHOICES_OFFERED = 10
_ANSWERS = (Topic.DECLINED, Topic.MOVED, Topic.UNDELIVERABLE)


class NoticeDelivery:
    def __init__(self, gate: Gate, cards: Cards, exports: Exports, messenger: Messenger) -> None:
        # How to draw the notices of the built-in action.
        self.topics: dict[str, Callable[[Letter], Awaitable[Message | None]]] = {}
        # Those that show anybody's words.
        self.quoting_topics: set[str] = {Topic.OUTCOME, Topic.DECLINED, Topic.UNDELIVERABLE}
        self.quoting = Quoting(gate.ledger, messenger, gate.access.directory)
        self._gate = gate
        self._ledger = gate.ledger
        self._bursts = Bursts(gate.ledger, gate.access.directory)
        self._cards = cards
        self._exports = exports
        self._messenger = messenger

    async def send(self, letter: Letter) -> list[Letter]:
        if letter.recipient == AUDIT_CHANNEL:
            message = await self._draw(letter)
            auditors = await self._tell_audit_channel(message) if message else []
            return [letter._replace(recipient=auditor) for auditor in auditors]
        async with self.quoting.to(letter.recipient) as quoted:
            if (place := await self._tell_person(letter)) and letter.topic in self.quoting_topics:
                quoted[letter.about] = place
        return []

    async def _tell_person(self, letter: Letter) -> Place | None:
        if (message := await self._draw(letter)) is None:
            return None
        if letter.topic == Topic.OUTCOME and not is_batch_id(letter.about):
            call = await self._ledger.get(letter.about)
            async with self._bursts.ending(call, letter.recipient, message) as due:
                return await self._messenger.post(letter.recipient, due) if due else None
        # An answer goes where the person asked. News goes by direct message, which notifies and stays.
        is_answer = letter.topic in _ANSWERS
        asked = await self._ledger.get(letter.about) if is_answer else None
        if asked and letter.recipient == asked.requester.id and (posted := Posted.of(asked)):
            return await self._messenger.reply(letter.recipient, message, posted)
        response_url = self._messenger.response_urls.get(letter.about) if is_answer else None
        return await self._messenger.tell(letter.recipient, message, response_url)

    async def tell_of_database_error(self, proposal_id: str) -> None:
        if response_url := self._messenger.response_urls.pop(proposal_id, None):
            effect = _("your request is held up. It is stored, and will be tried again.")
            await self._messenger.respond(response_url, notices.database_failed(effect))

    async def _tell_audit_channel(self, message: Message) -> list[str]:
        """Returns those who are to be told instead, where there is none or it is out of reach."""
        workspace = self._ledger.rulebook.config.workspace
        if workspace.audit_channel:
            channel = await self._gate.access.directory.channel_id(workspace.audit_channel)
            try:
                await self._messenger.post(channel or workspace.audit_channel, message)
                return []
            except SlackRefused as refused:
                log.error("channel_out_of_reach", channel=workspace.audit_channel, cause=refused.code)
        return sorted(await people_in(workspace.auditors, self._gate.access.directory))

    async def _draw(self, letter: Letter) -> Message | None:
        records, about = self._ledger, letter.about
        match letter.topic:
            case topic if topic in _ANSWERS and (await records.get(about)).is_erased:
                return None
            case Topic.DECLINED:
                return await self._question(about, letter.recipient)
            case Topic.MOVED:
                proposal = await records.get(about)
                rule = self._gate.access.deciders(proposal).rule
                if proposal.snapshot.target and not (rule and rule.channel):
                    return notices.moved(proposal)
                return notices.routed(proposal)
            case Topic.UNDELIVERABLE:
                return notices.undeliverable(await records.get(about))
            case Topic.OUTCOME if is_batch_id(about):
                return await self._batch_outcome(about, letter.recipient)
            case Topic.OUTCOME:
                return await self._outcome(await records.get(about), letter.recipient)
            case Topic.CONTRADICTED:
                proposal, user = await records.get(about), letter.recipient
                if await self._is_named_outsider(user, [proposal]):
                    return None
                may_see = user != AUDIT_CHANNEL and await self._gate.access.sees(user, proposal)
                return notices.contradiction(proposal, may_see=may_see)
            case Topic.OUT_OF_REACH:
                return reach.out_of_reach(*about.split())
            case Topic.WITHIN_REACH:
                return reach.within_reach(about)
            case Topic.RULES_CHANGED:
                return await self._rules_changed(*about.split())
            case Topic.RULES_REFUSED:
                return notices.rules_refused(about)
            case Topic.RULES_MENDED:
                return notices.rules_mended()
            case Topic.RULE_FAILING:
                return upkeep.rule_failing(*about.split(" ", 1))
            case Topic.LOG_FAULT:
                return notices.halted(self._ledger.writer.log.fault)
            case Topic.CHECKPOINT if self._ledger.rulebook.config.workspace.audit_channel:
                return notices.checkpoint(await self._exports.checkpoint())
            case Topic.KEYS_REPLACED:
                position, *lost = about.split()
                return upkeep.keys_replaced(await self._exports.checkpoint(), int(position), lost)
            case Topic.PASSKEY_ENROLLED | Topic.PASSKEY_REMOVED:
                person, code = about.split()
                return upkeep.passkey_changed(person, code, is_removed=letter.topic == Topic.PASSKEY_REMOVED)
            case Topic.RESTORED:
                return upkeep.restored(await self._exports.checkpoint(), range(*map(int, about.split())))
            case Topic.ACKNOWLEDGED:
                return upkeep.acknowledged(await self._exports.checkpoint(), about)
            case Topic.PARCEL_FAULT:
                async with records.read() as tables:
                    event = await tables.events.at(int(about))
                return upkeep.parcel_fault(ReportedFault.of(event)) if event else None
            case Topic.FAULT:
                return await self._fault(about)
        return await self.topics[letter.topic](letter) if letter.topic in self.topics else None

    async def _is_named_outsider(self, user: str, proposals: list[Proposal]) -> bool:
        """An agent can name any id, and only a full member is written to on its word."""
        is_only_named = all(user == it.on_behalf_of and user not in it.people for it in proposals)
        return is_only_named and not await self._gate.access.is_member(user)

    async def _outcome(self, proposal: Proposal, user: str) -> Message | None:
        if await self._is_named_outsider(user, [proposal]):
            return None
        if user == proposal.on_behalf_of and not await self._gate.access.sees(user, proposal):
            return notices.unseen_outcome(proposal.id, [proposal])
        card = self._cards.bare(proposal)
        return notices.outcome(card.gist, card.proposal, user)

    async def _batch_outcome(self, batch_id: str, user: str) -> Message | None:
        """An approver may have been shown only some of its calls."""
        bundle = await self._ledger.batch(batch_id)
        if await self._is_named_outsider(user, bundle.members):
            return None
        seen = [member for member in bundle.members if await self._gate.access.sees(user, member)]
        if not seen and user == bundle.members[0].on_behalf_of:
            return notices.unseen_outcome(batch_id, bundle.members)
        whole = len(seen) == len(bundle.members)
        return notices.batch_outcome(bundle if whole else replace(bundle, title="", members=seen))

    async def _question(self, proposal_id: str, user: str) -> Message:
        proposal, names = await self._ledger.get(proposal_id), {}
        if numbers := (proposal.explanation and proposal.explanation.task_choices) or ():
            scope = await self._gate.access.scope(user)
            names = await self._gate.history.targets(scope, self._ledger.rulebook)
        choices = {each: names[each] for each in numbers[:_CHOICES_OFFERED] if each in names}
        return notices.question(proposal, choices)

    async def _rules_changed(self, old_hash: str, new_hash: str) -> Message | None:
        """None after an upgrade, since the first release kept no rulebook to compare with."""
        async with self._ledger.read() as tables:
            old, new = await tables.rulebooks.get(old_hash), await tables.rulebooks.get(new_hash)
        if not (old and new) or [*map(Label.RULEBOOK.digest, (old, new))] != [old_hash, new_hash]:
            return None
        return notices.rules_changed(list(differences(old, new)) or [_("Only what Relaine builds in")])

    async def _fault(self, proposal_id: str) -> Message:
        try:
            await self._ledger.get(proposal_id)
        except BrokenLink as fault:
            return fault_card(fault)
        return notices.row_restored(proposal_id)
