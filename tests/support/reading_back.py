"""Reads a call's parameters back from a card, knowing only the signs that the docs explain."""

import json
import re

from relaine_bot.domain.showing.pieces import is_bare

SIGNS = {"⇥   ": "\t", "␣": " ", "␍": "\r", "↵\n": "\n", "↵": "\n"}


def unescaped(text):
    return re.sub(r"\\u\{([0-9A-F]+)\}", lambda found: chr(int(found[1], 16)), text)


def unsigned(text):
    return unescaped(re.sub("|".join(SIGNS), lambda found: SIGNS[found[0]], text))


def text_of(part):
    return "".join(element["text"] for element in part["elements"])


def scalar(text):
    return text if is_bare(text) else json.loads(text)


def name_of(element):
    name = unescaped(element["text"])
    return json.loads(name) if name.startswith('"') else name


def sides_of(box):
    lines = text_of(box).split("\n")
    assert all(line[:3] in (" │ ", "-│ ", "+│ ") and "│" not in line[3:] for line in lines)
    return [unsigned("\n".join(line[3:] for line in lines if line[0] in (" ", sign))) for sign in "-+"]


def boxed(box):
    text = text_of(box)
    if "│" not in text:
        return unsigned(text)
    head, _, *rows = ([cell.strip(" ") for cell in line.split("│")[1:]] for line in text.split("\n"))
    names = [scalar(unsigned(cell)) for cell in head]
    return [dict(zip(names, (scalar(unsigned(cell)) for cell in row), strict=True)) for row in rows]


def read_back(parts):
    """`parts` are those of the block that shows the parameters."""
    root = {}
    # At each depth, the holder and key of the value that the lines below belong to.
    places = [([root], 0)]
    for part, following in zip(parts, [*parts[1:], {"type": None}], strict=True):
        if part["type"] != "rich_text_section":
            continue
        box = following if following["type"] == "rich_text_preformatted" else None
        elements = list(part["elements"])
        depth = 0 if "style" in elements[0] else elements.pop(0)["text"].count("\u2003")
        if elements[0]["style"] == {"bold": True}:
            items = holder_at(places, depth, list)
            assert elements.pop(0)["text"] == f"{len(items) + 1}. "
            items.append(None)
            places[depth + 1 :] = [(items, len(items) - 1)]
            depth += 1
        if names := [name_of(it) for it in elements if it.get("style") == {"code": True}]:
            members = holder_at(places, depth, dict)
            if len(names) == 2:
                members |= dict(zip(names, sides_of(box), strict=True))
                continue
            if elements[-1] == {"type": "text", "text": "(in the diff above)", "style": {"italic": True}}:
                members[names[0]] = members.pop(names[0])
                continue
            assert names[0] not in members
            places[depth + 1 :] = [(members, names[0])]
            elements = elements[2:]
        assert not any("style" in element for element in elements)
        holder, key = places[-1]
        shown = unescaped(text_of({"elements": elements}))
        holder[key] = scalar(shown) if shown else box and boxed(box)
    return root


def holder_at(places, depth, kind):
    outer, key = places[depth]
    outer[key] = kind() if outer[key] is None else outer[key]
    assert isinstance(outer[key], kind)
    return outer[key]
