"""The buttons and the form of a question."""

from relaine_bot.domain import Refusal, Refused
from relaine_bot.gate.deciding.answers import Answers
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.question import ANSWER_FIELD, answer_form


class Answering:
    def __init__(self, answers: Answers) -> None:
        self._answers = answers

    async def choose(self, exchange: Exchange, act: Interaction) -> None:
        place = act.actions[0].action_id.partition(":")[2]
        await self._answer(exchange, act, int(place) if place.isdecimal() else -1)

    async def decline(self, exchange: Exchange, act: Interaction) -> None:
        await self._answer(exchange, act, None)

    async def open_form(self, exchange: Exchange, act: Interaction) -> None:
        await exchange.open(answer_form(await self._answers.answerable(act.click)))

    async def submit(self, exchange: Exchange, act: Interaction) -> None:
        try:
            await self._answer(exchange, act, str(act.entered.get(ANSWER_FIELD, "")))
        except Refused as refused:
            if refused.reason not in (Refusal.INVALID, Refusal.ELIGIBILITY_UNKNOWN):
                raise
            # It may work at the next try, so what was typed stays.
            await exchange.correct({ANSWER_FIELD: notices.why_refused(refused)})

    async def _answer(self, exchange: Exchange, act: Interaction, given: str | int | None) -> None:
        await exchange.confirm(notices.recorded(await self._answers.answer(act.click, given)))
