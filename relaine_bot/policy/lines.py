"""Which line of a TOML file holds a key. `tomllib` keeps no positions, so this parses it a second time."""

import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence

import tree_sitter_toml
from tree_sitter import Language, Node, Parser

# Names, and places in lists counted from 0, as pydantic gives them.
Key = tuple[int | str, ...]


class Lines:
    def __init__(self, text: str) -> None:
        """`text` is valid TOML."""
        self._source = text.encode() + b"\n"
        self._starts: dict[Key, int] = {}
        document = Parser(Language(tree_sitter_toml.language())).parse(self._source).root_node
        for key, node in _in_document(document):
            for length in range(1, len(key)):
                self._starts.setdefault(key[:length], node.start_byte)
            self._starts[key] = node.start_byte

    def of(self, key: Sequence[int | str]) -> int:
        """A key that is missing has the line of the table that should hold it."""
        nearest = (tuple(key[:length]) for length in range(len(key), 0, -1))
        start = next((self._starts[found] for found in nearest if found in self._starts), 0)
        return self._source.count(b"\n", 0, start) + 1


def _in_document(document: Node) -> Iterator[tuple[Key, Node]]:
    # How many times each [[table]] has been begun. A header within one is about its latest.
    begun: Counter[Key] = Counter()
    yield from _within((), document)
    for table in document.named_children:
        if table.type in ("table", "table_array_element"):
            key: Key = ()
            for name in _names(table):
                key = (*key, begun[key] - 1, name) if begun[key] else (*key, name)
            if table.type == "table_array_element":
                begun[key] += 1
                key = (*key, begun[key] - 1)
            yield key, table
            yield from _within(key, table)


def _within(key: Key, node: Node) -> Iterator[tuple[Key, Node]]:
    parts = [part for part in node.named_children if part.type != "comment"]
    for place, part in enumerate(parts):
        if node.type == "array":
            yield (*key, place), part
            yield from _within((*key, place), part)
        elif part.type == "pair":
            yield (inner := (*key, *_names(part))), part
            for value in part.named_children[1:]:
                yield from _within(inner, value)


def _names(node: Node) -> Iterator[str]:
    """Of a pair's or a table's key, whatever its dots, quotes and escapes."""
    nested = tomllib.loads(f"{(node.named_children[0].text or b'').decode()} = 0")
    while nested:
        [(name, nested)] = nested.items()
        yield name
