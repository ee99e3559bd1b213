"""`runs_only`: which commands a shell line runs, where that can be known without running it.

Syntax is let in by a list, and the rest is unknown. tree-sitter's grammar is made for editors, and in places
it reads a line otherwise than bash does: to it, a line that starts with a backslash continues the one before.
So every character must also be accounted for here, as a word, an operator or the space between two.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# These bound the time. A clock would not give a claim the answer that it gave the request.
LONGEST_LINE = 4000
MOST_PIPES = 100

_BASH = Language(tree_sitter_bash.language())
_SHELL = re.compile(r"(/usr)?/bin/(ba|z)?sh|(ba|z)?sh")
_GROUPS = ("program", "list", "pipeline", "redirected_statement", "command")
_OPERATORS = ("&&", "||", ";", "|", "|&")

# A ~ is the home folder at the start and after = or :. To zsh, a leading = or ^ expands as well.
_BARE = r"[\w@%+,./:-]|(?<=[^\s=:])[~^=]|(?<=[=:])="
_PIECE = re.compile(rf"""({_BARE})|\\(.)|'([^']*)'|"((?:[^"\\$`]|\\.|\$(?="))*)\"""")
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])')
# Reading from /dev/tcp opens a connection.
_HARMLESS_REDIRECT = re.compile(r"[12&]?>>? ?/dev/null|[12]?>&[12]|< ?(/dev/null|(?!/dev/)[\w./][\w./-]*)")
_CONTINUATION = re.compile(r"(?<=[ \t])\\\n")
# The parser is slow on some broken lines, and is spared those that could not pass anyway.
_PLAIN = re.compile(rf"{_PIECE.pattern}|[ \t\n;|&>]|<(?!<)|\\\n|(?<!\S)#.*")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class _Unknown(Exception):
    """What this runs cannot be told from its text."""


def runs_only(command: object, allowed: object) -> bool:
    """`command` is a shell line, or a program and its arguments as a list."""
    if not isinstance(allowed, list) or not all(
        isinstance(entry, str) and _start(entry) for entry in allowed
    ):
        raise ValueError("runs_only takes a list of commands")
    try:
        commands = _commands(command)
    except _Unknown:
        return False
    return bool(commands) and all(any(_fits(words, entry) for entry in allowed) for words in commands)


def _start(entry: str) -> list[str]:
    return [word for word in entry.split() if not word.startswith("!")]


def _fits(words: list[str], entry: str) -> bool:
    start = _start(entry)
    barred = [word[1:] for word in entry.split() if word.startswith("!")]
    return words[: len(start)] == start and not any(
        fnmatchcase(word, pattern) for word in words[len(start) :] for pattern in barred
    )


def _commands(command: object) -> list[list[str]]:
    match command:
        case str(line):
            return _commands_in(line)
        case [str(shell), "-c" | "-lc", str(line)] if _SHELL.fullmatch(shell):
            return _commands_in(line)
        case list(words) if all(isinstance(word, str) for word in words):
            if sum(len(word) + 1 for word in words) <= LONGEST_LINE:
                return [words]
    raise _Unknown


def _commands_in(line: str) -> list[list[str]]:
    if len(line) > LONGEST_LINE or line.count("|") > MOST_PIPES:
        raise _Unknown
    if _CONTROL.search(line) or _PLAIN.sub("", line):
        raise _Unknown
    commands: list[list[str]] = []
    is_in_command = False
    for space, kind, text in _tokens(line.encode()):
        is_in_command = is_in_command and "\n" not in space
        if kind == "comment" and (space or not is_in_command):
            continue
        if not is_in_command and kind == "command_name":
            commands.append([_unquoted(text)])
            is_in_command = True
        elif is_in_command and kind in _OPERATORS:
            is_in_command = False
        elif not is_in_command or not space:
            raise _Unknown
        elif kind in ("word", "number", "raw_string", "string", "concatenation"):
            commands[-1].append(_unquoted(text))
        elif kind != "file_redirect" or not _HARMLESS_REDIRECT.fullmatch(text):
            raise _Unknown
    return commands


def _tokens(source: bytes) -> Iterator[tuple[str, str, str]]:
    """The space before each, its kind and its text. What the parser skipped must be space to bash too."""
    root = Parser(_BASH).parse(source).root_node
    if root.has_error:
        raise _Unknown
    position = 0
    # Not by recursion, as each && nests the list one deeper.
    ahead: list[Node] = [root]
    while ahead:
        node = ahead.pop()
        if node.type in _GROUPS:
            ahead += reversed(node.children)
        else:
            text = source[node.start_byte : node.end_byte].decode()
            yield _space(source[position : node.start_byte]), node.type, text
            position = node.end_byte
    _space(source[position:])


def _space(skipped: bytes) -> str:
    space = _CONTINUATION.sub("", skipped.decode())
    if space.strip(" \t\n"):
        raise _Unknown
    return space


def _unquoted(word: str) -> str:
    if _PIECE.sub("", word):
        raise _Unknown
    return "".join(
        bare + escaped + single + _ESCAPE_IN_QUOTES.sub(r"\1", double)
        for bare, escaped, single, double in _PIECE.findall(word)
    )
