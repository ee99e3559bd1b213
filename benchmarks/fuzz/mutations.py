"""Changes that keep an input's shape, so that it gets past the first check. Changed bytes seldom do."""

import json
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

_ODD_WORDS = (
    *(
        "0",
        "00",
        "31",
        "-1",
        "1e999",
        "9" * 400,
        "²",
        "٣",
        "½",
        "1,000.5",
        "29/02",
        "9999-12-31",
        "0001-01-01",
    ),
    *('"', "'", "«", "»", "“", "`", "```", "\\", "\n", "\u00a0", "\u202e", "\u0301", "İ", "ß", "ﬁ", "👩‍💻"),
    *("<@U1>", "<@", "<#C1|x>", "#0", "#" + "9" * 30, "@", ",", ".", ":", "-", "--", "(", ")"),
)
_ODD_VALUES = (
    *(None, True, 0, -1, 1.5, 2**53, 2**64, 1e308, "", "x", "\x00", "\ud800", "x" * 70_000, "0" * 64),
    *([], {}, [[]], [None], {"": None}, {"$hidden": 1}, json.loads("[" * 300 + "]" * 300)),
    *("0001-01-01T00:00:00.000Z", "9999-12-31T23:59:59.999Z", "2026-02-30T00:00:00.000Z", "2026-01-01"),
    *("1e999 USD", "-1 USD", "99999999999999d", "(", "*"),
)


def other_words(data: bytes, seeds: Sequence[bytes], random: Random) -> bytes:
    """Puts in an odd word or a run of a seed's, or repeats a run many times to find what is quadratic."""
    words, other = data.split(b" "), random.choice(seeds).split(b" ")
    at, start = random.randint(0, len(words)), random.randrange(len(other))
    odd, borrowed = [random.choice(_ODD_WORDS).encode()], other[start : start + random.randint(1, 4)]
    repeated = words[at : at + random.randint(1, 3)] * random.choice((2, 50, 2000))
    [new] = random.choices((odd, borrowed, [], repeated), weights=(30, 60, 8, 2))
    words[at : at + random.randint(0, 1)] = [random.choice((b" ", b" ", b" ", b"")).join(new)]
    return b" ".join(words)


def other_values(data: bytes, seeds: Sequence[bytes], random: Random) -> bytes:
    """Removes a member of a JSON document, or gives it an odd value or one from a seed."""
    try:
        document = json.loads(data)
        holder, key = random.choice(list(_places(document)))
    except (ValueError, IndexError, RecursionError):
        return random.choice(seeds)
    lender, lent = random.choice(list(_places(json.loads(random.choice(seeds)))))
    if random.random() < 0.2:
        del holder[key]
    else:
        holder[key] = random.choice((random.choice(_ODD_VALUES), lender[lent]))
    return json.dumps(document).encode()


def other_lines(data: bytes, seeds: Sequence[bytes], random: Random) -> bytes:
    lines = data.split(b"\n")
    at = random.randrange(len(lines))
    lines[at : at + random.randint(0, 1)] = random.sample(
        random.choice(seeds).split(b"\n"), random.randint(0, 2)
    )
    return b"\n".join(lines)


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
