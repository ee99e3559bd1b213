"""The whole bot, as people reach it in the local workspace. It keeps all that each of them was shown."""

import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count

import pytest
from aiohttp import web

from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import GENERAL, Channel, User, View, Workspace
from tests.model.model import (
    AGENT,
    AUDITOR,
    CLIP_DOLLARS,
    DOLLARS_A_DAY,
    EVE,
    GRANT_CALLS,
    GRANT_MINUTES,
    LIFE_MINUTES,
    OWNER,
    PEOPLE,
    words_in,
)
from tests.support.agents import Provider, staged
from tests.support.bot import Bot
from tests.support.webhooks import Receiver, declared

APPROVE = ("Approve", "Buy one retry")
SIMILAR = ("Approve similar",)
_GRANT = f'grant = {{ max = "{GRANT_MINUTES}m", calls = {GRANT_CALLS}, same = ["to"] }}\n'
_IN_FULL = ("Review in full", "Show in full")

_CONFIG = f"""
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"
auditors = ["{AUDITOR}"]
operators = ["{AUDITOR}"]

[privacy]
hide = ["password"]

[actions.buy_clip]
usage = "buy clip {{clip}} {{text}}"
url = "PROVIDER/clips"
params = {{ type = "object", properties = {{ clip = {{ type = "string" }}, text = {{ type = "string" }} }} }}
cost = "{CLIP_DOLLARS} USD"
subject = ["clip"]

[actions.refund]
usage = "refund {{order}} {{text}}"
url = "PROVIDER/refunds"
preview = {{ url = "PROVIDER/orders/{{order}}" }}
params.required = ["order", "text"]
params.properties = {{ order = {{ type = "string" }}, text = {{ type = "string" }} }}

[[budgets]]
action = "buy_*"
limit = "{DOLLARS_A_DAY} USD"
per = "day"
"""


def _config(rules, receiver):
    text = _CONFIG + declared(receiver.url)
    for action, rule in rules.items():
        start = f'\n[[rules]]\naction = "{action}"\nexpires_after = "{LIFE_MINUTES}m"\n'
        start += f"requesters = {list(rule.requesters)}\n" if rule.requesters else ""
        start += f"custody = {list(rule.custody)}\n" if rule.custody else ""
        if rule.effect != "review":
            text += f'{start}effect = "{rule.effect}"\n'
        if rule.effect != "deny":
            text += f"{start}approvers = {list(rule.approvers)}\nquorum = {rule.quorum}\n"
            text += f"self_approval = {str(rule.self_approval).lower()}\n"
            text += f'channel = "{rule.channel}"\n' if rule.channel else ""
            text += _GRANT if rule.has_grant else ""
            text += "passkey = true\n" if rule.passkey else ""
    return text


def _with_orders(model, bill=Provider.answer):
    async def answer(provider, request):
        if request.method != "GET":
            return await bill(provider, request)
        order = request.path.removeprefix("/orders/")
        refunds = sum(params.get("order") == order for _, _, params in provider.bills)
        return web.json_response({"Customer": model.orders[order][0], "Refunds": refunds})

    return answer


@asynccontextmanager
async def opened(model, folder, dead_address):
    async with Workspace(manifest()) as ws, Receiver().listening() as receiver:
        ws.users[EVE] = User(EVE, "eve", "Eve Example")
        bot = Bot(ws, folder, ollama_host=dead_address)
        # The model's days begin when the budget's do, whenever the test is run.
        now = datetime.now(UTC)
        bot.ahead = now.replace(hour=0, minute=0, second=0) + timedelta(days=1) - now
        try:
            with pytest.MonkeyPatch.context() as monkeypatch:
                monkeypatch.setattr(Provider, "answer", _with_orders(model))
                async with staged(bot, monkeypatch, _config(model.rules, receiver)) as scene:
                    doors = Doors(scene, await scene.add_agent(AGENT, owner=OWNER), model.channels, receiver)
                    doors.arrange_channels()
                    yield doors
        finally:
            await bot.stop()


class Doors:
    def __init__(self, scene, agent, channels, receiver):
        self.bot, self.ws, self.provider, self.restart = scene.bot, scene.ws, scene.provider, scene.restart
        self.agent, self.receiver = agent, receiver
        self._channels = channels
        # Every version of every message, since a client that lags can still press an old button.
        self._messages = {}
        self._homes = {}
        self._shown = []
        self._stamps = count(10, 10)

    # The operator, the workspace's admin, and time

    async def set_rules(self, rules):
        self.bot.config.write_text(_config(rules, self.receiver).replace("PROVIDER", self.provider.url))
        await self.bot.reload()

    def arrange_channels(self):
        for key, wanted in self._channels.items():
            channel = self.ws.channels.setdefault(key, Channel(key, key.lower()))
            channel.members, channel.private = {*wanted.members, self.ws.bot_user_id}, wanted.private

    async def wait(self, minutes):
        self.bot.ahead += timedelta(minutes=minutes)
        due, now = "SELECT 1 FROM timers WHERE due_at < ?", self.bot.now().isoformat()
        await self.ws.until(lambda: not self.bot.rows(due, now), timeout=20)

    async def was_declined(self, request):
        """Waits until the words have been read."""
        await self.ws.until(lambda: self.bot.status(request) != "received")
        return self.bot.status(request) in ("needs_input", "unsupported", "failed")

    async def at_rest(self, left_to_the_agent):
        """Returns each proposal's status, once the bot has nothing left to read, run or deliver."""

        def is_at_rest():
            statuses.update(
                (row["id"], row["status"]) for row in self.bot.rows("SELECT id, status FROM proposals")
            )
            busy = {
                key for key, status in statuses.items() if status in ("received", "approved", "executing")
            }
            return busy <= left_to_the_agent and not self.bot.rows("SELECT 1 FROM outbox")

        statuses = {}
        await self.ws.until(is_at_rest, timeout=20)
        return statuses

    # The agent

    async def review(self, action, parcel):
        """It does not wait, and trusts the keys that are on record now."""
        writer, trust = self.bot.running.gate.ledger.writer, self.bot.config.with_name("trust.json")
        trust.write_text(writer.log.trust.with_held(writer.settings).model_dump_json())
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setenv("RELAINE_TRUST", str(trust))
            return await self.agent.review(action, parcel, timeout=0)

    # A person

    async def command(self, person, text, channel=GENERAL):
        return await self._answer(person, self.ws.command(person, channel, text))

    async def every_page(self, person, lookup):
        pages = [await self.command(person, lookup)]
        while _button(pages[-1], ("Older",)):
            await self.ws.click(person, pages[-1], "Older")
            pages.append(
                await self.ws.until(lambda: (now := self.ws.current(pages[-1])) != pages[-1] and now)
            )
        return "\n".join(page.text for page in pages)

    async def find(self, person, proposal, labels):
        """Where this person is offered such a button, if anywhere: on a card, or else in the full view."""
        for message in reversed(self._messages.values()):
            is_card = _button(message, labels, about=(proposal.id, proposal.batch or proposal.id))
            if is_card and person in self._readers(message):
                return message
        view = await self.in_full(person, proposal)
        return view if view and (_button(view, labels) or _submits(view, labels)) else None

    async def press(self, person, surface, labels):
        """Returns the answer, which may be a form."""
        if button := _button(surface, labels):
            return await self._answer(person, self.ws.click(person, surface, button.label))
        return await self.submit(person, surface, {})

    async def double_click(self, person, surface, labels):
        """Returns both answers. The second half lands on the newest other card, if there is one."""
        cards = (it for it in reversed(self._messages.values()) if person in self._readers(it))
        other = next((it for it in cards if _button(it, APPROVE) and it.buttons != surface.buttons), None)
        if not (other and (button := _button(surface, labels))):
            return await self.press(person, surface, labels), None
        at = next(self._stamps)
        first = await self._answer(person, self.ws.click(person, surface, button.label, at=at))
        slip = self.ws.click(person, other, _button(other, APPROVE).label, at=at + 0.3)
        return first, await self._answer(person, slip)

    async def submit(self, person, form, values):
        return await self._answer(person, self.ws.submit(person, form, values))

    async def in_full(self, person, proposal):
        shown = await self.command(person, f"show {proposal.id}")
        return await self.press(person, shown, _IN_FULL) if _button(shown, _IN_FULL) else None

    async def open_home(self, person):
        def is_published():
            calls = self.ws.calls[before:]
            return any(call.method == "views.publish" and call.args["user_id"] == person for call in calls)

        before = len(self.ws.calls)
        await self.ws.open_home(person)
        await self.ws.until(is_published)

    async def spend(self):
        return Decimal(re.search(r"([\d.]+) USD\W* of", (await self.command(AUDITOR, "spend")).text)[1])

    def newly_shown(self):
        """Each reader, with a message or a view and the words in it, since the last call."""
        shown, self._shown = self._shown, []
        messages = [message for channel in list(self.ws.channels) for message in self.ws.messages(channel)]
        for person in PEOPLE:
            messages += self.ws.private(person)
            if (home := self.ws.home(person)) != self._homes.get(person):
                self._homes[person] = home
                shown.append((person, home, words_in(home.content_json)))
        for message in messages:
            if (message.ts, message.edits) not in self._messages:
                self._messages[message.ts, message.edits] = message
                words = words_in(message.fallback, message.blocks_json)
                shown += [(person, message, words) for person in self._readers(message)]
        return shown

    def _readers(self, message):
        if message.only_for:
            return {message.only_for}
        if message.channel in self._channels:
            return self._channels[message.channel].readers
        channel = self.ws.channels[message.channel]
        return channel.members & set(PEOPLE) if channel.private else set(PEOPLE)

    async def _answer(self, person, act):
        """It comes in the acknowledgement, as a message for this person alone, or as a view."""

        def replies():
            return [message for message in self.ws.private(person) if message.only_for]

        def answer():
            view = self.ws.modal(person)
            return next(iter(replies()[count:]), view if view != before else None)

        count, before = len(replies()), self.ws.modal(person)
        ack = await act
        assert ack.acknowledged, ack.problem
        found = ack if ack.text else await self.ws.until(answer)
        self._shown.append((person, found, words_in(found)))
        return found


def is_form(answer):
    return isinstance(answer, View) and any(block["type"] == "input" for block in answer.blocks)


def is_of_batch(surface, proposal):
    return bool(proposal.batch and _button(surface, ("",), about=(proposal.batch,)))


def _button(surface, labels, about=("",)):
    buttons = [b for b in getattr(surface, "buttons", ()) if (b.label in SIMILAR) == (labels == SIMILAR)]
    return next(
        (b for b in buttons if b.label.startswith(labels) and (b.value or "").startswith(about)), None
    )


def _submits(view, labels):
    return isinstance(view, View) and (view.submit_label or "").startswith(labels)
