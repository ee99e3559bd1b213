"""What Slack makes of typed text before an app sees it."""

import re
import unicodedata

from .directory import Directory

_TYPED_REFERENCE = re.compile(
    r"""(?P<url>\bhttps?://[^\s<>|]*[^\s<>|.,;:!?)"'”’])
      | (?P<email>(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+)
      | (?<!\w)(?P<sigil>[@\#])(?P<name>\w(?:[\w\u0300-\u036f-]*[\w\u0300-\u036f])?)""",
    re.VERBOSE,
)
_ACCENTS = re.compile(r"[\u0300-\u036f]")


def entities(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def escape_typed(text: str, directory: Directory, *, name_users: bool) -> str:
    """Bracket mentions and links. A command names the user it mentions; a message does not."""
    pieces, position = [], 0
    for found in _TYPED_REFERENCE.finditer(text):
        pieces += [entities(text[position : found.start()]), _reference(found, directory, name_users)]
        position = found.end()
    return "".join([*pieces, entities(text[position:])])


def _reference(found: re.Match[str], directory: Directory, name_users: bool) -> str:
    if found["url"]:
        return f"<{entities(found['url'])}>"
    if found["email"]:
        return f"<mailto:{found['email']}|{found['email']}>"
    # Slack's menu finds a name with or without its accents.
    name = _ACCENTS.sub("", unicodedata.normalize("NFD", found["name"].lower()))
    if found["sigil"] == "#":
        if channel := directory.channel_named(name):
            return f"<#{channel.id}|{'' if channel.private else channel.name}>"
    elif user := directory.user_named(name):
        return f"<@{user.id}|{user.name}>" if name_users else f"<@{user.id}>"
    elif group := directory.groups.get(name):
        return f"<!subteam^{group.id}|@{group.handle}>"
    return found[0]
