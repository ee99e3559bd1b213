"""Each parser, with what must hold of any input. An exception that is not caught here is a fault."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from random import Random

from jsonschema import Draft202012Validator

from benchmarks.fuzz.mutations import other_lines, other_values, other_words
from relaine_bot.cli.hook.hosts import HOSTS, ToolCall
from relaine_bot.client import CustodyFault, Parcel
from relaine_bot.client.parcels import value_of
from relaine_bot.domain import Context
from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Label, Trust
from relaine_bot.evidence.agent_signer import AgentSigner
from relaine_bot.evidence.export_format import Entry, Header, read_entry
from relaine_bot.evidence.links import Sealed, Step
from relaine_bot.evidence.parcels import Packed, Verified, hand_on
from relaine_bot.operations.export_check import ExportCheck, check_export
from relaine_bot.policy.shell import LONGEST_LINE, runs_only
from relaine_bot.reading import OllamaModel
from relaine_bot.tasks import grammar
from relaine_bot.tasks.grammar.cases import PACKAGED_CASES, load_cases
from relaine_bot.tasks.types import CREATE_TASK, UPDATE_TASK
from tests.reading.test_usage import SPECS
from tests.support.chains import TRUST

Mutation = Callable[[bytes, Sequence[bytes], Random], bytes]

_FROZEN = Path(__file__).parents[2] / "tests" / "frozen"
_SPECS = {spec.name: spec for spec in (CREATE_TASK, UPDATE_TASK, *SPECS)}
# Quick syntax never asks the model.
_READERS = grammar.readers(list(_SPECS.values()), OllamaModel(host="http://127.0.0.1:0", name="none"))
_CONTEXT = Context(datetime.fromisoformat("2028-02-29T23:30+01:00"), "UME")
_COMMANDS = (
    "refund A-17 1,250.50 because it came broken",
    'annotate "A 1" « un mot » why: a reason',
    "tip 5 euros for lunch",
    "set plan acme to free trial",
    "book next Friday 3",
    "deploy eu, us yes",
    "freeze 2027-04-03 14:30",
    "invite <@U1> a@b.example https://b.example/x",
)
_LINES = (
    "git status && ls -l 'a b' | wc -l 2>/dev/null",
    'bash -lc "ls \\"a\\"; git status" # why',
    "ls < a",
)


@dataclass(frozen=True)
class Target:
    take: Callable[[bytes], None]
    seeds: Sequence[bytes]
    mutation: Mutation
    longest: int = 200_000

    def mutator(self, change_bytes: Callable[[bytes, int], bytes]) -> Callable[[bytes, int, int], bytes]:
        def mutate(data: bytes, room: int, seed: int) -> bytes:
            random = Random(seed)
            if random.random() < 0.25:
                return change_bytes(data, room)
            return self.mutation(data, self.seeds, random)[:room]

        return mutate


def read(data: bytes) -> None:
    """A draft has only its action's parameters, each of its type. Anything else comes with a message."""
    if reading := _READERS.read_quickly(data.decode(errors="replace"), _CONTEXT):
        reading.model_dump_json()
        if reading.outcome == "draft":
            schema = {"properties": _SPECS[reading.action].properties, "additionalProperties": False}
            Draft202012Validator(schema).validate(reading.params)
        else:
            assert reading.message


def take_hook(data: bytes) -> None:
    try:
        event = dict(json.loads(data))
    except (ValueError, TypeError, RecursionError):
        return
    for host in HOSTS.values():
        with suppress(InvalidInput):
            call = ToolCall(host, event)
            assert call.action.startswith(f"{host.name}.") and len(call.action) <= 128
            assert call.waiting_note != call.running_note(call.params) and len(call.rationale) <= 500
            response = event.get("tool_response")
            host.went_well(event, response if isinstance(response, dict) else {})
            host.tells_outcome(call)
            json.dumps(host.rewrite(call, call.params, "Edited."))
            runs_only(call.params.get("command"), ["ls"])


def hook_events() -> list[bytes]:
    tools = {"Bash": {"command": "ls -l", "description": "List"}, "mcp__shop__refund": {"order": ["A", 1]}}
    response = {"llmContent": "Output: x\nExit Code: 1\nProcess Group PGID: 7", "isError": False}
    common = {"session_id": "s", "tool_use_id": "t", "cwd": "/srv", "tool_response": response}
    return [
        json.dumps(common | {"hook_event_name": name, "tool_name": tool, "tool_input": given}).encode()
        for host in HOSTS.values()
        for name in (host.before, *host.after)
        for tool, given in tools.items()
    ]


def take_shell(data: bytes) -> None:
    """What passes names an allowed program, and expands nothing outside quotes and comments."""
    line = data.decode(errors="replace")
    if runs_only(line, ["git status", "ls", "wc"]) and not set(line) & set("'\"\\#"):
        assert not set(line) & set("$`(){}*?") and line.split()[0].startswith(("git", "ls", "wc", *"<>12&"))


_AGENT = AgentSigner("clerk", bytes(32))
_AGENTS_TRUST = TRUST.model_copy(update={"agents": (_AGENT.public,)})


@cache
def parcel() -> Verified:
    """Two branches, joined."""
    said = {"installation": "test", "by": "clerk", "at": "2026-01-01T00:00:00.000Z", "statement": "Added up"}
    step = partial(hand_on, signer=_AGENT, salt="0" * 32, **said)
    first = step([Verified(Packed.new("1", salt="0" * 32), ())], "2")
    return step([step([first], "3"), step([first], "4")], '{"tax":7}')


def take_parcel(data: bytes) -> None:
    """Whatever verifies is the parcel that was signed."""
    with suppress(CustodyFault):
        verified = Parcel.from_json(data).verified(_AGENTS_TRUST)
        assert (value_of(verified), verified.hops) == ({"tax": 7}, parcel().hops)


_EXPORTS = {
    (folder / "proposal.jsonl").read_bytes(): Trust.read(folder / "first-trust.json")
    for folder in (_FROZEN / "v1", _FROZEN / "v2")
}


def take_export(data: bytes) -> None:
    """Whatever verifies has the events that were exported."""
    for export, trust in _EXPORTS.items():
        if not check_export(BytesIO(data), trust).faults:
            assert _signed_parts(data) == _signed_parts(export)


def _signed_parts(export: bytes) -> list[object]:
    lines = [json.loads(line) for line in export.splitlines() if line.strip()][1:-1]
    return [[line.get(part) for part in ("event", "link", "payload")] for line in lines]


_HEADER, *_ENTRIES, _ = (_FROZEN / "v2" / "whole.jsonl").read_bytes().splitlines()
_PLACES = {json.loads(line)["hash"]: place for place, line in enumerate(_ENTRIES)}
_READ = [read_entry(line, number) for number, line in enumerate(_ENTRIES)]


def take_forgery(data: bytes) -> None:
    """One entry is replaced by someone with every key, who mends each hash that follows."""
    try:
        forged = json.loads(data)
        place = _PLACES[forged["hash"]]
        line = json.dumps(forged, ensure_ascii=False, separators=(",", ":")).encode()
    except (ValueError, TypeError, KeyError, RecursionError):
        return
    header, renamed = Header.model_validate_json(_HEADER), {}
    check = ExportCheck(header, header.trust)
    for number, (old, before) in enumerate(zip(_ENTRIES, _READ, strict=True)):
        new = line if number == place else old
        for name, other in renamed.items():
            new = new.replace(name.encode(), other.encode())
        try:
            entry = before if new == old else _mended(read_entry(new, number), before, renamed)
        except CustodyFault:
            return
        check.take(entry, signed_by=before.sealed and json.loads(before.sealed.body)["key_id"])
    check.replay.rest()


def _mended(entry: Entry, before: Entry, renamed: dict[str, str]) -> Entry:
    """Adds the hashes that have changed to `renamed`."""
    event, sealed = entry.event, entry.sealed
    if entry.rulebook and before.rulebook and entry.rulebook != before.rulebook:
        old, new = before.rulebook_hash, Label.RULEBOOK.digest(entry.rulebook)
        renamed[old] = new
        event = event._replace(setting_hash=new) if event.kind == "config" else event
    if sealed and before.sealed:
        link = json.loads(before.sealed.body)
        output = Step(link["step"]).hash_payload(sealed.payload) if sealed.payload else link["output_hash"]
        body = sealed.body.replace(link["output_hash"].encode(), output.encode())
        sealed = Sealed(body, sealed.signature, sealed.payload)
        renamed |= {link["output_hash"]: output, before.sealed.hash: sealed.hash}
        event = event._replace(link_hash=sealed.hash)
    return entry._replace(event=event, sealed=sealed)


def _encoded(texts: Sequence[str]) -> list[bytes]:
    return [text.encode() for text in texts]


TARGETS = {
    "quick": Target(
        read, _encoded([case.text for case in load_cases(PACKAGED_CASES)]), other_words, REQUEST_MAX_LENGTH
    ),
    "usage": Target(read, _encoded(_COMMANDS), other_words, REQUEST_MAX_LENGTH),
    "hook": Target(take_hook, hook_events(), other_values),
    "shell": Target(take_shell, _encoded(_LINES), other_words, 2 * LONGEST_LINE),
    "parcel": Target(take_parcel, [parcel().packed.as_text().encode()], other_values),
    "export": Target(take_export, list(_EXPORTS), other_lines),
    "forged-export": Target(take_forgery, _ENTRIES, other_values),
}
