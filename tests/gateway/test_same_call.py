"""Promise 2: a tool gets the same arguments with and without Relaine, in type and order as well as value."""

import asyncio
import json
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from inspect import Parameter, Signature
from types import SimpleNamespace
from typing import Any

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from mcp import Client
from mcp.client._memory import InMemoryTransport
from mcp.server import Server
from mcp.types import CallToolResult
from pydantic import BaseModel, Field, create_model
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from relaine_bot.client import guard
from relaine_bot.client.langgraph import aresume, gated
from tests.gateway.sample_graph import asking
from tests.support.deciding import edit_and_approve
from tests.support.gateway import through

pytestmark = pytest.mark.sqlite


class Patch(BaseModel):
    email: str | None = None
    phone: str | None = None
    limit: int | float = 10
    tags: list[str] = Field(default_factory=list)


class Sort(TypedDict):
    age: int
    surname: int


# LangGraph's checkpoints hold no integer beyond 64 bits.
integers = st.integers(-9, 9) | st.integers(2**53, 2**64 - 1) | st.integers(-(2**63), -(2**53))
floats = st.sampled_from([2.0, -0.0, 1e16, 1e-7]) | st.floats(allow_nan=False, allow_infinity=False)
numbers, texts = integers | floats, st.text(max_size=3)
names = st.sampled_from(["z", "a", "10", "9", "é", "\U0001f600", "\uff5e"])
anything = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, min_size=2, max_size=3),
    max_leaves=4,
)
fields = {"phone": st.none() | texts, "limit": st.just(10) | numbers, "tags": st.lists(texts, max_size=1)}
patches = st.fixed_dictionaries({"email": texts}, optional=fields).map(lambda chosen: Patch(**chosen))
KINDS = [
    (Any, anything),
    (int, integers),
    (float, st.integers(-9, 9) | floats),
    (int | float, numbers),
    (dict[str, int | float], st.dictionaries(names, numbers, min_size=2, max_size=3)),
    (Sort, st.just({"surname": 1, "age": -1})),
    (Sequence[int], st.tuples(integers) | st.lists(integers, max_size=2)),
    (Patch, patches),
    (dict[str, list[Patch]], st.dictionaries(names, st.lists(patches, max_size=1), min_size=1, max_size=1)),
    (date, st.dates()),
    (Decimal, st.decimals(-9, 9, places=2)),
]


@st.composite
def calls(draw):
    """A signature, and what it is called with. Each begins with `label`, which is what a person edits."""
    own, arguments = [Parameter("label", Parameter.POSITIONAL_OR_KEYWORD, annotation=str)], {"label": "old"}
    for name in draw(st.permutations("ybm"))[: draw(st.integers(2, 3))]:
        annotation, values = draw(st.sampled_from(KINDS))
        default = draw(st.just(Parameter.empty) | values)
        own.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation))
        if default is Parameter.empty or draw(st.booleans()):
            arguments[name] = draw(values)
    rest = draw(st.none() | st.dictionaries(names, anything, min_size=2, max_size=2))
    own += [] if rest is None else [Parameter("rest", Parameter.VAR_KEYWORD)]
    return Signature(own), dict(draw(st.permutations(list((arguments | (rest or {})).items()))))


@pytest.fixture(scope="module")
def cases():
    """Drawn beforehand, so that one bot serves them all. The simplest come first, and go last."""
    drawn = []

    @settings(max_examples=24, suppress_health_check=list(HealthCheck))
    @given(calls())
    def draw(call):
        drawn.append(call)

    draw()
    return drawn[::-1]


def described(value):
    if isinstance(value, BaseModel):
        return type(value), described(dict(value)), sorted(value.model_fields_set)
    if isinstance(value, dict | list | tuple):
        return type(value), [
            described(part) for part in (value.items() if isinstance(value, dict) else value)
        ]
    return type(value), repr(value)


def as_a_model_writes(arguments):
    return to_jsonable_python(
        create_model("Call", given=Any)(given=arguments).model_dump(exclude_unset=True)
    )["given"]


async def by_guard(scene, prefix, signature, arguments):
    async def function(*args, **kwargs):
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        got.append(dict(bound.arguments))

    function.__signature__, got = signature, []
    await (function if prefix is None else guard(f"{prefix}it", client=scene.agent)(function))(**arguments)
    return got


async def by_gated(scene, prefix, signature, arguments):
    own = signature.parameters.values()
    if "rest" in signature.parameters:
        defaults = {p.name: as_a_model_writes(p.default) for p in own if p.default is not p.empty}
        schema = {"type": "object", "properties": {name: {"default": it} for name, it in defaults.items()}}
    else:
        typed = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in own}
        schema = create_model("It", **typed)
    got = []
    tool = StructuredTool(name="it", args_schema=schema, func=lambda **given: got.append(given))
    tools = [tool] if prefix is None else gated([tool], prefix=prefix, client=scene.agent)
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools)).add_edge(START, "tools")
    graph, thread = builder.compile(InMemorySaver()), {"configurable": {"thread_id": "one"}}
    await graph.ainvoke(asking(("it", as_a_model_writes(arguments))), thread)
    await aresume(graph, thread, client=scene.agent)
    return got


async def by_gateway(scene, prefix, signature, arguments):
    async def record(context, params):
        got.append(params.arguments)
        return CallToolResult(content=[], is_error=True)  # An error spares the client a look at the list.

    got, sample = [], SimpleNamespace(server=Server("recording", on_call_tool=record))
    direct = prefix is None
    async with (
        Client(InMemoryTransport(sample.server))
        if direct
        else through(scene.agent, sample, prefix=prefix) as client
    ):
        await client.call_tool("it", as_a_model_writes(arguments))
    return got


async def by_a_declared_action(scene, prefix, signature, arguments):
    params = as_a_model_writes(arguments)
    if prefix is None:
        return [json.loads(json.dumps(params))]
    await scene.agent.run(await scene.agent.propose("ping_provider" if prefix else "call_provider", params))
    return [scene.provider.bills.pop()[2]]


async def test_a_tool_gets_what_it_would_have_got_without_relaine(scene, cases, subtests):
    scene.bot.config.write_text(
        f'{scene.bot.config.read_text()}[actions.call_provider]\nurl = "{scene.provider.url}"'
    )
    await scene.restart()
    small = [case for case in cases if len(repr(case)) < 600]
    for door in (by_guard, by_gated, by_gateway, by_a_declared_action):
        with subtests.test(door.__name__):
            for signature, arguments in cases:
                expected = await door(scene, None, signature, arguments)
                assert len(expected) == 1
                assert described(await door(scene, "read_", signature, arguments)) == described(expected)

            for (signature, arguments), label in zip(small, ("old", "new", "new"), strict=False):
                call = asyncio.create_task(door(scene, "", signature, arguments))
                [proposal] = await scene.waiting()
                await (
                    scene.click(proposal)
                    if label == "old"
                    else edit_and_approve(scene, proposal, {"label": label})
                )
                expected = await door(scene, None, signature, arguments | {"label": label})
                assert described(await call) == described(expected)
    assert await scene.bot.faults() == []
