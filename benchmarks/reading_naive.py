"""The baseline: a short prompt and one union schema, with the model trusted for every value."""

import json
from collections.abc import Sequence

import ollama

from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.reading import Context, Reader, Reading

# As Relaine's, so that taking turns does not reload the model.
_CONTEXT_TOKENS = 8192
_REPLY_TOKENS = 256


class NaiveReader:
    def __init__(self, actions: Sequence[ActionSpec], *, host: str | None, name: str) -> None:
        self._client = ollama.AsyncClient(host)
        self._name = name
        self._actions = actions

    async def warm(self) -> None:
        await self._chat([self._instructions()], None, tokens=1)

    async def read(self, text: str, context: Context) -> Reading:
        facts = f"Today is {context.now:%A %Y-%m-%d}. I am {context.requester}."
        if context.tasks:
            facts += f" Tasks: {json.dumps(dict(context.tasks), ensure_ascii=False)}"
        messages = [self._instructions(), {"role": "user", "content": f"{facts}\n{text}"}]
        read_by = Reader(kind="model", name=self._name)
        try:
            reply = json.loads(await self._chat(messages, self._schema(), tokens=_REPLY_TOKENS))
        except (ValueError, ollama.ResponseError):
            return Reading(outcome="error", read_by=read_by)
        if reply["action"] == "none":
            return Reading(outcome="unsupported", read_by=read_by)
        params = {name: value for name, value in reply["params"].items() if value is not None}
        return Reading(outcome="draft", read_by=read_by, action=reply["action"], params=params)

    def _instructions(self) -> dict[str, str]:
        actions = (
            f"{action.name}({', '.join(action.schema['properties'])}): {action.description}"
            for action in self._actions
        )
        task = "Turn the request into one action, as JSON with a rationale. Dates are YYYY-MM-DD."
        return {"role": "system", "content": "\n".join([task, *actions, "none: Anything else"])}

    def _schema(self) -> dict[str, object]:
        rationale = {"type": "string", "maxLength": 240}
        forms = [
            {"action": {"const": action.name}, "params": _safe(action.schema), "rationale": rationale}
            for action in self._actions
        ]
        forms.append({"action": {"const": "none"}})
        return {"anyOf": [{"type": "object", "properties": form, "required": list(form)} for form in forms]}

    async def _chat(self, messages: list[dict[str, str]], schema: dict | None, *, tokens: int) -> str:
        options = {"temperature": 0, "num_ctx": _CONTEXT_TOKENS, "num_predict": tokens, "repeat_penalty": 1.0}
        reply = await self._client.chat(self._name, messages, format=schema, options=options, keep_alive="1h")
        return reply.message.content or ""


def _safe(schema: object) -> object:
    """Without the length limits, since a large one crashes Ollama's runner."""
    if isinstance(schema, dict):
        return {key: _safe(value) for key, value in schema.items() if key != "maxLength"}
    return [_safe(item) for item in schema] if isinstance(schema, list) else schema
