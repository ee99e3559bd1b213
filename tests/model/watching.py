"""After each act: find what it caused, have people look where they should not see, and judge it all."""

from tests.model import promises
from tests.model.model import AGENT, AUDITOR, OPEN, PEOPLE, REFUNDS, Task, words_in
from tests.support.leaks import stored

_TASK_VALUES = ("title", "description", "assignee")


class Watcher:
    def __init__(self, model, doors, tally):
        self._model, self._doors, self._tally = model, doors, tally
        self._bills = 0
        self._looked_at = {}
        self._allowed = {person: set() for person in PEOPLE}

    async def check(self):
        model, doors = self._model, self._doors
        the_agents = {p.id for p in model.proposals if p.action in ("send_note", "buy_ads")}
        the_agents |= {p.id for p in model.proposals if model.is_paused(p)}
        statuses = await doors.at_rest(the_agents)
        were_open = [proposal for proposal in model.proposals if proposal.status in OPEN]
        for proposal in were_open:
            proposal.status, proposal.named = statuses[proposal.id], model.rule(proposal).named
        self._find_bills(were_open)
        self._find_task_writes(were_open)
        await self._follow_previews(were_open)
        self._judge_what_was_shown()
        if self._is_news("hidden", [(p.id, p.status) for p in model.proposals if p.hidden]):
            promises.a_hidden_value_is_stored_nowhere(stored(doors.bot))
        self._judge_webhooks(were_open)
        await self._look_up_spend()
        await self._look_up_who_acted()
        for person in PEOPLE:
            await self.pry(person)
        self._judge_what_was_shown()

    def recheck_spend(self):
        self._looked_at.pop("spend", None)

    async def pry(self, person, again=False):
        """Looks at each proposal that could give something away to this person."""
        model, doors = self._model, self._doors
        tempting = []
        for proposal in model.proposals:
            if secrets := model.words_near(proposal) - model.known[person] - self._allowed[person]:
                state = (secrets, proposal.status in OPEN, person in model.readers(proposal))
                if self._is_news((person, proposal), state) or again:
                    tempting.append(proposal)
        if tempting:
            await doors.open_home(person)
        for proposal in tempting:
            await doors.in_full(person, proposal)
            if number := self._task_of(proposal):
                await doors.command(person, f"show #{number}")
        self._tally["a secret was looked for"] += len(tempting)

    def ran(self, effect, matching):
        proposal = promises.an_effect_had_a_decision(self._model, effect, matching)
        promises.nothing_runs_while_it_is_paused(self._model, effect, proposal)
        proposal.ran_on = self._model.day
        self._tally.update([f"{proposal.action} ran", f"ran as decided by {proposal.decided_by}"])
        if proposal.earlier:
            self._tally["an edit, a renewal or a retry ran"] += 1
        if proposal.hidden:
            self._tally["a hidden value reached its tool"] += 1
        if len(proposal.approvals) > 1:
            self._tally["ran on two approvals"] += 1
        return proposal

    def _find_bills(self, were_open):
        for _, _, params in self._doors.provider.bills[self._bills :]:
            matching = [p for p in were_open if p.action in ("buy_clip", REFUNDS) and p.params == params]
            if self.ran(f"The bill for {params}", matching).action == REFUNDS:
                customer, refunds = self._model.orders[params["order"]]
                self._model.orders[params["order"]] = customer, refunds + 1
            self._bills += 1

    async def _follow_previews(self, were_open):
        doors = self._doors
        for proposal in were_open:
            if not (proposal.previewed and self._is_news((proposal, "preview"), proposal.status)):
                continue
            now = self._model.orders[proposal.params["order"]]
            if proposal.status == "stale" and now != proposal.previewed:
                proposal.preview_words |= words_in(now)
                self._tally["a moved preview stopped a refund"] += 1
            posted = {
                key
                for key in self._model.channels
                if any(proposal.id in it.fallback for it in doors.ws.messages(key))
            }
            promises.a_card_goes_where_its_rule_says_unless_that_is_wider(proposal, posted)
            for route in (f"proposals/{proposal.id}", f"audit?proposal_id={proposal.id}"):
                if AGENT in proposal.requesters:
                    promises.an_agent_is_told_no_preview(
                        proposal, (await doors.agent.http.get(f"/v1/{route}")).text
                    )

    def _find_task_writes(self, were_open):
        tasks = self._model.tasks
        for row in self._doors.bot.tasks():
            number, values = row["id"], {name: row[name] or None for name in _TASK_VALUES}
            task = tasks.get(number)
            if task is None or task.values != values:
                matching = [p for p in were_open if _would_write(p, number, task) == values]
                proposal = self.ran(f"The write of {values} to task #{number}", matching)
                proposal.task = number
                tasks.setdefault(number, Task(proposal.channel, proposal.requesters[0], {})).values = values

    def _judge_what_was_shown(self):
        """An act takes time, so what a person might see just before it may still reach them."""
        model, before = self._model, self._allowed
        self._allowed = {person: model.words_for(person) for person in PEOPLE}
        for person, where, words in self._doors.newly_shown():
            allowed = model.known[person] | before[person] | self._allowed[person]
            promises.words_reach_only_their_readers(person, allowed, where, words)
            model.known[person] |= words

    def _judge_webhooks(self, were_open):
        sql = "SELECT status FROM audit_events WHERE proposal_id = ? AND status > '' ORDER BY position"
        for proposal in were_open:
            if self._is_news((proposal, "webhooks"), proposal.status):
                logged = [row["status"] for row in self._doors.bot.rows(sql, proposal.id)]
                told = self._doors.receiver.statuses(proposal.id)
                promises.a_webhook_is_told_each_status_in_order(proposal, logged, told)
        promises.a_webhook_is_told_no_words(repr(self._doors.receiver.taken))

    async def _look_up_spend(self):
        model = self._model
        states = [proposal.status for proposal in model.proposals if proposal.price]
        if self._is_news("spend", (states, model.spent(), model.day)):
            promises.spend_is_the_price_of_what_ran(model, await self._doors.spend())

    async def _look_up_who_acted(self):
        proposals = self._model.proposals
        for proposal in proposals:
            if self._is_news(proposal, (len(proposal.deeds), proposal.status in OPEN)):
                line = [other for other in proposals if other.origin is proposal.origin]
                for lookup in (f"show {proposal.id}", f"audit {proposal.id}"):
                    answer = await self._doors.every_page(AUDITOR, lookup)
                    promises.a_lookup_names_who_acted(line, proposal, lookup, answer)
        for number in self._model.tasks:
            ran = [p for p in proposals if p.task == number]
            if self._is_news(number, len(ran)):
                lines = [other for other in proposals if any(other.origin is p.origin for p in ran)]
                answer = await self._doors.every_page(AUDITOR, lookup := f"show task {number}")
                promises.a_lookup_names_who_acted(lines, ran[-1], lookup, answer)

    def _is_news(self, about, state):
        """Lookups are most of what a run costs, so one is repeated only when its subject has moved."""
        before, self._looked_at[about] = self._looked_at.get(about), state
        return state != before

    def _task_of(self, proposal):
        title = proposal.params.get("title")
        made = (number for number, task in self._model.tasks.items() if task.values["title"] == title)
        return proposal.params.get("task_id") or next(made, None)


def _would_write(proposal, number, task):
    """None if it is about something else, or if a value that its card showed as the old one has moved."""
    values = {name: value for name, value in proposal.params.items() if name != "task_id"}
    if task is None:
        return dict.fromkeys(_TASK_VALUES) | values if proposal.action == "create_task" else None
    if proposal.params.get("task_id") != number or any(task.values[n] != proposal.quoted[n] for n in values):
        return None
    return task.values | values
