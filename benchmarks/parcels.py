"""What a hand-off of a parcel costs beside its bare hashing and signatures, and how that grows with a chain.

    python -m benchmarks.parcels [HAND_OFFS]

A hand-off is `step(Parcel.from_json(text)).to_json()`, around a function that returns what it is given. Bare
is the cryptography alone, on bytes that are ready: hash the payload, verify each link, hash the result and
sign one link. "With JSON" adds `json.loads` and `json.dumps` of the value, without which there is nothing to
give the function or to hash. The three take turns. The cache of verified signatures is emptied before each
hand-off, as for a parcel that was never seen before.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from nacl.signing import SigningKey

from relaine_bot.client import Parcel, step
from relaine_bot.evidence import Role, Signer, Trust
from relaine_bot.evidence.agent_signer import AgentSigner
from relaine_bot.evidence.keys import _is_signature

_TARGET_TIMES = 3
_LINEAR_WITHIN = 1.3
_PAYLOAD_BYTES = 10_000
_LENGTHS = (10, 100, 999)


@step("Hand the figures on")
def forward(value: Any) -> Any:
    return value


def filled(item: Callable[[int], Any]) -> list[Any]:
    items: list[Any] = []
    while len(json.dumps(items, separators=(",", ":"))) < _PAYLOAD_BYTES:
        items.append(item(len(items)))
    return items


def payloads() -> dict[str, Any]:
    return {
        "Text": ("Wages and salaries, as on the employer's form.\n" * 300)[: _PAYLOAD_BYTES - 210],
        "Records": filled(
            lambda n: {
                "id": n,
                "payer": f"Employer {n} of Springfield",
                "amount": n * 37.25,
                "paid": n % 2 == 0,
            }
        ),
        "Numbers alone": filled(lambda n: n * 1.37),
    }


def hand_off(wire: str) -> Callable[[], object]:
    return lambda: forward(Parcel.from_json(wire)).to_json()


def bare(wire: str) -> Callable[[], object]:
    parcel, key = json.loads(wire), SigningKey.generate()
    payload, public = parcel["payload"].encode(), key.verify_key
    links = [key.sign(signed["link"].encode()) for signed in parcel["links"]]
    last = links[-1].message

    def run() -> object:
        sha256(payload).digest()
        for link in links:
            public.verify(link)
        sha256(payload).digest()
        return key.sign(last)

    return run


def with_json(wire: str) -> Callable[[], object]:
    payload, cryptography = json.loads(wire)["payload"], bare(wire)
    return lambda: (json.dumps(json.loads(payload)), cryptography())


def microseconds(wire: str, times: int) -> list[float]:
    taken: dict[Callable[[], object], list[float]] = {way(wire): [] for way in (hand_off, bare, with_json)}
    for _ in range(times):
        for run, samples in taken.items():
            _is_signature.cache_clear()
            began = time.perf_counter()
            run()
            samples.append((time.perf_counter() - began) * 1e6)
    return [median(samples) for samples in taken.values()]


def become_an_agent(folder: Path) -> None:
    agent, own = (
        AgentSigner.generate("extractor"),
        tuple(Signer(role, os.urandom(32)).public for role in Role),
    )
    trust = Trust(installation="benchmark", keys=own, agents=(agent.public,))
    (folder / "key").write_bytes(agent.to_file())
    (folder / "trust").write_text(json.dumps(trust.to_json()))
    os.environ.update(RELAINE_KEY=str(folder / "key"), RELAINE_TRUST=str(folder / "trust"))


def main(times: int) -> None:
    print(
        "| Payload of 10 KB | Links received | Hand-off, µs | Bare, µs | Times bare | Times bare with JSON |"
    )
    print("|---|---|---|---|---|---|")

    def row(name: str, parcel: Parcel, times: int) -> float:
        whole, floor, parsing = microseconds(parcel.to_json(), times)
        verdict = "" if whole <= _TARGET_TIMES * floor else ", **missed**"
        ratios = f"{whole / floor:.1f}{verdict} | {whole / parsing:.1f}"
        print(f"| {name} | {len(parcel.links)} | {whole:,.0f} | {floor:,.0f} | {ratios} |")
        return whole

    for name, value in payloads().items():
        row(name, forward(Parcel.of(value)), times)
    parcel, made, costs = Parcel.of(payloads()["Records"]), 0, []
    for length in _LENGTHS:
        for _ in range(length - made):
            parcel = forward(parcel)
        made = length
        costs.append(row("Records", parcel, max(times // length, 9)))
    early, late = ((costs[n + 1] - costs[n]) / (_LENGTHS[n + 1] - _LENGTHS[n]) for n in (0, 1))
    verdict = "linear" if late <= _LINEAR_WITHIN * early else "**not linear**"
    print(f"\nEach link adds {early:.0f} µs up to 100 links, and {late:.0f} µs from there: {verdict}.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        become_an_agent(Path(scratch))
        main(int(sys.argv[1]) if sys.argv[1:] else 2000)
