"""A mistake in `relaine.toml` names its line. In each case here, that is the one marked `# <`."""

from pathlib import Path

import pytest

from relaine_bot.built_in import load_rulebook
from relaine_bot.errors import SettingsError

# It holds what would mislead a search for a key by its name.
ABOVE = '''# [actions.a] url = "é"
[[rules]]
action = "*"
when = """
params.url == '[actions.a]' ||
params.quorum == 'url = 1'"""
approvers = ["@finance"]

[actions."b.c"]
url = "https://shop.example/"
params.properties.url.type = "string"
'''
A = '[actions.a]\nparams = { required = ["id"], properties = { id = {}, note = {} } }\n'
URL = A + 'url = "https://shop.example/orders/{id}"\n'
RULE = '[[rules]]\naction = "a"\n'


@pytest.mark.parametrize(
    ("written", "told"),
    [
        (URL + 'method = "GET" # <', "It should be 'POST', 'PUT', 'PATCH' or 'DELETE'"),
        (A + 'method = "PUT" # <', "method is for a call that Relaine makes to a url"),
        (A + 'headers = { A = "b" } # <', "headers is for a call that Relaine makes to a url"),
        (URL + 'command = ["true"] # <', "run in one way. Remove url, or command"),
        (URL + 'agent = "video" # <', "run in one way. Remove url, or agent"),
        (A + 'result = { Id = "id" } # <', "result is only for an action that Relaine runs"),
        (A + 'agent = "v"\npreview.url = "https://shop.example/" # <', "preview is only for an action that"),
        (A + 'url = "https://shop.example/{note}" # <', "{note} is not a required parameter"),
        (A + 'url = "https://{id}.example/" # <', "{id} would let a caller choose the host"),
        (A + 'url = "https://shop.example:{id}/" # <', "{id} would let a caller choose the host"),
        (A + 'url = "https://shop.example{id}" # <', "{id} would let a caller choose the host"),
        (A + 'url = "https://shop.example/?{id}=1" # <', "{id} must be in the path, or after ="),
        (A + 'url = "https://shop.example/#{id}" # <', "{id} must be in the path, or after ="),
        (A + 'url = "https://shop.example/%2{id}" # <', "A value would finish the % before it"),
        (URL + '[actions.a.headers]\nA = "b"\n"X-Id" = "{id}" # <', "headers.X-Id cannot take a parameter"),
        (URL + 'headers = { Key = "${UNSET}" } # <', "uses ${UNSET}, which is not set"),
        (URL + 'preview = { show = { A = "a" } } # <', "Say how it is read"),
        (URL + 'preview.url = "https://shop.example/"\npreview.command = ["true"] # <', "read in one way"),
        (URL + '[actions.a.preview]\nshow.A = "a"\nurl = "https://shop.example/{note}" # <', "{note} is not"),
        (URL + '[actions.a.preview]\nurl = "https://shop.example/"\nshows = 1 # <', "such key. Write show"),
        (URL + "[actions.a.result]\nA = 'a'\n'The \"B\"' = 'b..c' # <", "It is not JMESPath"),
        (URL + "result.A = 'a[1:].{b: lenght(b)}' # <", "no function lenght(). Write length"),
        (URL + "result.A = 'sort_by(a, &join(b))' # <", "join() takes 2 arguments"),
        (A + 'cost = "1 USD"\nsubject = ["id"] # <\n[privacy]\nhide = ["id"]', "which is hidden"),
        (RULE + 'effect = "deny"\nwhen = "params.pin == 1" # <\n[privacy]\nhide = ["pin"]', "is hidden"),
        (
            A + 'database = "sqlite:///a.db"\nsql = [\n"delete from a",\n"delete from b where :note", # <\n]',
            "note",
        ),
        (A + 'command = ["true", "{note}"] # <', "{note} is not a required parameter"),
        ('[actions."B.C"] # <', "differ only in letter case"),
        ('[actions."two words"] # <', "Name an action with"),
        (RULE + 'approvers = [\n  "@a", # fine\n  "b", # <\n]', 'rules[2].approvers[2] = "b"'),
        (RULE + 'approvers = ["@a"]\nremind_after = "2d" # <', "would never come"),
        ('[[rules]] # <\neffect = "deny"', "rules[2].action is missing"),
    ],
)
def test_a_mistake_names_its_line(written, told):
    text = ABOVE + written
    Path("relaine.toml").write_bytes(text.replace("\n", "\r\n").encode())
    line = text.count("\n", 0, text.index("# <")) + 1

    with pytest.raises(SettingsError) as refused:
        load_rulebook(None, {})

    assert str(refused.value).startswith(f"relaine.toml, line {line}: ") and told in str(refused.value)
