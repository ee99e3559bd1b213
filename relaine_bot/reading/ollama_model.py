"""One model on one Ollama server. Every way that it can fail leaves here as a `ModelFailure`.

No message repeats the server's address, which may hold a password, or anything that the server sent.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import ceil, exp
from typing import Literal, TypeVar

import httpx
import ollama
import regex

from relaine_bot.domain import Reader, Setback
from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.errors import RelaineError, SettingsError
from relaine_bot.evidence import JsonObject
from relaine_bot.tls import tls_context

Parsed = TypeVar("Parsed")
Message = dict[str, str]

_PROBE_SECONDS = 1.5
_CONNECT_SECONDS = 5
# A cautious rate: prose takes about four characters a token.
_CHARACTERS_PER_TOKEN = 2
_BARE_REPLY_TOKENS = 256
_THINKING_TOKENS = 2048
_LARGEST_EXCHANGE_TOKENS = 2 * REQUEST_MAX_LENGTH // _CHARACTERS_PER_TOKEN + _BARE_REPLY_TOKENS
# Rounded up, so that processes with slightly different prompts share one loaded model.
_CONTEXT_STEP = 4096
_KEEP_ALIVE = "1h"
# At temperature 0 a second try would repeat the first.
_TEMPERATURES = (0.0, 0.4)
_THINK_FIRST = {"role": "system", "content": "Think briefly first. Then reply with the JSON alone."}
_WITHOUT_MODEL = 'Quick syntax, such as add "Title" or done #3, works without it.'


class ModelFailure(RelaineError):
    """The model gave no usable answer."""

    def __init__(self, setback: Setback, message: str) -> None:
        super().__init__(message)
        self.setback = setback


@dataclass(frozen=True)
class Progress:
    """How far a download is, in bytes summed over the layers announced so far."""

    status: str
    completed: int
    total: int


@dataclass(frozen=True)
class Answer:
    content: str
    # Each with the logarithm of its probability.
    tokens: Sequence[tuple[str, float]]

    def certainty(self, key: str) -> float:
        """How likely the model held the text that it gave for `key`. 1 if Ollama does not say."""
        # From the end, since the tokens of a model that thinks begin with its thoughts.
        value = regex.search(rf'(?r)"{key}"\s*:\s*"([^"]*)"', "".join(token for token, _ in self.tokens))
        total, start = 0.0, 0
        for token, logprob in self.tokens:
            if value and value.start(1) - len(token) < start < value.end(1):
                total += logprob
            start += len(token)
        return exp(total)


class OllamaModel:
    def __init__(self, *, host: str | None, name: str, timeout_seconds: float = 120) -> None:
        self.name = name
        self._timeout_seconds = timeout_seconds
        # What to send as `think`, by digest.
        self._thinking: dict[str | None, Literal["low", True] | None] = {}
        timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
        try:
            self._client = ollama.AsyncClient(host, timeout=timeout, verify=tls_context())
        except (ValueError, httpx.InvalidURL):
            # The cause would quote the address.
            raise SettingsError("OLLAMA_HOST is not an address such as http://127.0.0.1:11434.") from None

    async def availability(self) -> Literal["ready", "missing", "unreachable"]:
        try:
            with self._failures_named():
                async with asyncio.timeout(_PROBE_SECONDS):
                    await self._identify()
        except ModelFailure as failure:
            return "missing" if failure.setback is Setback.MODEL_MISSING else "unreachable"
        return "ready"

    async def pull(self) -> AsyncIterator[Progress]:
        """Download the model. Raises `ModelFailure` unless Ollama confirms that it is complete."""
        completed: dict[str, int] = {}
        total: dict[str, int] = {}
        status = ""
        unfinished = ModelFailure(
            Setback.MODEL_ERROR,
            f"Ollama could not download {self.name}. Check the name, the network and the free disk space, "
            "then try again: the download resumes where it stopped.",
        )
        with self._failures_named():
            try:
                async for update in await self._client.pull(self.name, stream=True):
                    status = update.status or ""
                    if update.digest and update.total:
                        total[update.digest] = update.total
                        completed[update.digest] = update.completed or completed.get(update.digest, 0)
                    yield Progress(status, sum(completed.values()), sum(total.values()))
            except ollama.ResponseError as error:
                raise unfinished from error
        if status != "success":
            raise unfinished

    async def close(self) -> None:
        await self._client.close()  # type: ignore[no-untyped-call]

    async def warm(self, prompt: Sequence[Message]) -> None:
        """Load the model and leave `prompt` in its cache. Raises `ModelFailure`."""
        with self._failures_named():
            async with asyncio.timeout(self._timeout_seconds):
                await self._chat(await self._identify(), prompt, None, None, temperature=0)

    async def answer(
        self, prompt: Sequence[Message], request: str, schema: JsonObject, parse: Callable[[Answer], Parsed]
    ) -> tuple[Parsed, Reader]:
        """Ask, and ask once more if `parse` raises `ValueError`, all within one deadline.

        Raises `ModelFailure`.
        """
        with self._failures_named():
            async with asyncio.timeout(self._timeout_seconds):
                reader = await self._identify()
                for temperature in _TEMPERATURES:
                    reply = await self._chat(reader, prompt, request, schema, temperature=temperature)
                    content = reply.message.content or ""
                    if self._thinking[reader.digest] and not reply.message.thinking:
                        # Ollama applies the schema only once such a model has thought, so this is free text.
                        content = content[content.find("{") : content.rfind("}") + 1]
                        prompt = [*prompt, _THINK_FIRST]
                    elif reply.done_reason == "length":
                        raise ModelFailure(
                            Setback.REPLY_CUT,
                            "The model's reply was cut off before its end. Try again with a shorter request.",
                        )
                    tokens = [(token.token, token.logprob) for token in reply.logprobs or ()]
                    with suppress(ValueError):
                        return parse(Answer(content, tokens)), reader
        cause = "The model replied twice in a form that cannot be used. Try other words."
        raise _failure(Setback.REPLY_MALFORMED, cause)

    async def _identify(self) -> Reader:
        """Looked up for each request, since a name can be pointed at other weights at any time."""
        names = {self.name.lower(), f"{self.name.lower()}:latest"}
        for installed in (await self._client.list()).models:
            if (installed.model or "").lower() in names:
                return Reader(kind="model", name=self.name, digest=installed.digest)
        raise self._missing()

    async def _chat(
        self,
        reader: Reader,
        prompt: Sequence[Message],
        request: str | None,
        schema: JsonObject | None,
        *,
        temperature: float,
    ) -> ollama.ChatResponse:
        """With no request, the model only reads the prompt."""
        if reader.digest not in self._thinking:
            self._thinking[reader.digest] = _least_thinking(await self._client.show(self.name))
        think = self._thinking[reader.digest]
        thinking_tokens = _THINKING_TOKENS if think else 0
        prompt_tokens = sum(len(message["content"]) for message in prompt) // _CHARACTERS_PER_TOKEN
        most_tokens = prompt_tokens + _LARGEST_EXCHANGE_TOKENS + thinking_tokens
        # A reply says no more than its request, so a model that rambles is stopped early.
        reply_tokens = _BARE_REPLY_TOKENS + len(request or "") // _CHARACTERS_PER_TOKEN + thinking_tokens
        return await self._client.chat(
            self.name,
            [*prompt, {"role": "user", "content": request or "."}],
            format=schema,
            think=think,
            logprobs=True,
            keep_alive=_KEEP_ALIVE,
            options={
                "temperature": temperature,
                # The same for every request: a change reloads the model, and an overflow drops the
                # examples in silence.
                "num_ctx": ceil(most_tokens / _CONTEXT_STEP) * _CONTEXT_STEP,
                "num_predict": 1 if request is None else reply_tokens,
                # Copying from the request is the job, so repeating it must cost nothing.
                "repeat_penalty": 1.0,
            },
        )

    def _missing(self) -> ModelFailure:
        advice = f"Whoever runs Relaine can add it with: ollama pull {self.name}."
        return _failure(Setback.MODEL_MISSING, f"The model {self.name} is not installed. {advice}")

    @contextmanager
    def _failures_named(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            cause = f"The model did not answer within {self._timeout_seconds:g} seconds."
            raise _failure(Setback.MODEL_TIMEOUT, f"{cause} Try again in a moment.") from error
        except (ConnectionError, httpx.HTTPError) as error:
            cause = "Ollama, which runs the model, cannot be reached."
            advice = "Whoever runs Relaine can start it, or check OLLAMA_HOST."
            raise _failure(Setback.MODEL_UNREACHABLE, f"{cause} {advice}") from error
        except ollama.ResponseError as error:
            if error.status_code == httpx.codes.NOT_FOUND:
                raise self._missing() from error
            if error.status_code in (httpx.codes.SERVICE_UNAVAILABLE, httpx.codes.TOO_MANY_REQUESTS):
                raise _failure(Setback.MODEL_BUSY, "The model is busy. Try again in a moment.") from error
            cause = f"Ollama answered with an error (HTTP {error.status_code}); its log says why."
            raise _failure(Setback.MODEL_ERROR, f"{cause} Try again in a moment.") from error
        except (ValueError, TypeError) as error:
            # The client's own parsing, when the body is not Ollama's JSON.
            cause = "The server at OLLAMA_HOST does not answer as Ollama does."
            advice = "Whoever runs Relaine can check that setting."
            raise _failure(Setback.MODEL_ERROR, f"{cause} {advice}") from error


def _least_thinking(model: ollama.ShowResponse) -> Literal["low", True] | None:
    """False makes some models ignore the schema, and some Ollamas take a level only for gpt-oss."""
    if "thinking" not in (model.capabilities or ()):
        return None
    return "low" if model.details and model.details.family in ("gptoss", "gpt-oss") else True


def _failure(setback: Setback, message: str) -> ModelFailure:
    return ModelFailure(setback, f"{message} {_WITHOUT_MODEL}")
