"""`relaine.toml` and `.env`, as people save and mistype them."""

import unicodedata
from datetime import timedelta
from pathlib import Path

import pytest

from relaine_bot.built_in import load_rulebook
from relaine_bot.errors import SettingsError
from relaine_bot.settings import Settings, environment

CLEAN = """
[workspace]
approvals_channel = "#sécurité"
audit_channel = "C0AUDIT03"
auditors = ["@équipe", "U024BE7LH"]

[[rules]]
action = "refund"
effect = "review"
approvers = ["@finance"]
expires_after = "90m"
"""
RETYPED = """
[workspace]  # a comment
approvals_channel = " SÉCURITÉ "
audit_channel = 'c0audit03'
auditors = ["@Équipe", "<@u024be7lh>"]

[[rules]]
action = "Refund"
effect = "Review"
approvers = ["@FINANCE"]
expires_after = "1 Hour 29 minutes 60 seconds"
"""
RULE = '[[rules]]\naction = "refund"\napprovers = ["@finance"]\n'
SCHEMA = "[actions.a.params]\n"


def load(content):
    Path("relaine.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_rulebook(None).config


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        unicodedata.normalize("NFD", CLEAN),
        RETYPED,
    ],
    ids=["bom", "crlf", "cr", "decomposed accents", "case and spelling"],
)
def test_the_file_means_the_same_however_it_is_saved(saved):
    config = load(saved)
    assert config.to_json() == load(CLEAN).to_json()
    assert config.workspace.approvals_channel == "#sécurité"
    assert config.people == ["@équipe", "U024BE7LH", "@finance"]
    assert config.rules[0].expires_after == timedelta(minutes=90)


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (RULE + "quorom = 2", "rules[1].quorom = 2: There is no such key. Write quorum"),
        (RULE + "Quorum = 2", "rules[1].Quorum = 2: There is no such key. Write quorum"),
        (RULE + RULE + 'quorum = "2"', 'rules[2].quorum = "2": Write a whole number, without quotes'),
        (RULE + "quorum = 0", "rules[1].quorum = 0: It should be greater than or equal to 1"),
        (RULE + 'self_approval = "no"', 'rules[1].self_approval = "no": Write true or false'),
        (RULE + 'effect = "permit"', """effect = "permit": It should be 'review', 'allow' or 'deny'"""),
        (RULE + 'effect = "allow"', 'rules[1]: effect = "allow" asks nobody, so remove approvers'),
        (RULE + "expires_after = 4", "rules[1].expires_after = 4: Write a number and a unit"),
        (RULE + 'expires_after = "1,5h"', 'expires_after = "1,5h": Write a number and a unit'),
        (RULE + 'expires_after = "3 months"', 'expires_after = "3 months": Write a number and a unit'),
        (RULE + 'remind_after = "2d"', 'remind_after = "2d" would never come. Make it shorter'),
        (RULE + 'escalate_after = "2h"', "escalate_after and escalate_to go together"),
        (RULE + 'when = "amount > 1"', 'when = "amount > 1": It uses amount; a condition knows only'),
        (RULE + 'when = "params.a = 1"', 'when = "params.a = 1": It is not valid CEL, at 1:10'),
        (
            RULE + "when = \"params.a.endswith('x')\"",
            "It calls endswith, and there is no such function. Write endsWith",
        ),
        (
            RULE + 'when = "params.a.lowerAscii() == action"',
            "It calls lowerAscii, and there is no such function",
        ),
        (RULE + "when = \"params.a.matches('(?!x)')\"", "'(?!x)' is not a pattern"),
        pytest.param(RULE + f'when = "{"1 + " * 20_000}1 > 0"', "more than 5,000 operators", id="terms"),
        pytest.param(RULE + "quorum = " + "9" * 9000, "a number that is too long", id="digits"),
        pytest.param(RULE + "quorum = 0x" + "f" * 9000, "a number that is too long", id="hexadecimal"),
        pytest.param("a = " + "[" * 1000 + "]" * 1000, "is nested too deeply", id="lists"),
        pytest.param("rules = [[{" + "a." * 2000 + "a = 1}]]", "is nested too deeply", id="dotted keys"),
        (RULE + 'when = "params.a == “x”"', "Type straight quotes"),
        (RULE.replace('"@finance"', '"finance"'), 'approvers[1] = "finance": Write a user group as "@'),
        (RULE.replace('["@finance"]', '"@finance"'), 'approvers = "@finance": Write a list'),
        (RULE.replace("@finance", "U024BE7LH") + "quorum = 2", "quorum = 2 needs more than the 1 named"),
        (RULE.replace("refund", "refund, pay"), """action = "refund, pay": Write one action's name"""),
        (RULE.replace('action = "refund"', ""), "rules[1].action is missing: Add it"),
        (RULE.replace("[[rules]]", "[rules]"), "rules: Begin each with [[rules]]"),
        (RULE.replace("[[rules]]", "[[Rules]]"), "There is no such key. Write rules"),
        (SCHEMA + '"$ref" = "#"', "actions.a.params: A $ref leads back to itself"),
        (SCHEMA + 'properties.b.anyOf = [{ "$ref" = "#/properties/b" }]', "A $ref leads back to itself"),
        (SCHEMA + 'properties.b."$ref" = "#/$defs/b"', 'The $ref "#/$defs/b" points at nothing'),
        (SCHEMA + 'required = ["b"]\n"$dynamicRef" = "#/required"', "points at nothing that is a schema"),
        (SCHEMA + '"$ref" = "other.json"', "A $ref may point only within the schema"),
        ("[[workspace]]", "Begin it with [workspace], in single brackets"),
        ('[workspace]\naudit_channel = "two words"', 'workspace.audit_channel = "two words": Write a chan'),
        ('[workspace]\nauditors = ["*"]', "name them rather than"),
        ("[workspace]\naudit_channel = “#audit”\n", "That line has curly quotes"),
        ('[workspace]\naudit_channel\u00a0= "#audit"\n', "That line has a non-breaking space"),
        (f"```toml\n{RULE}```\n", "That line is a Markdown fence. Delete it."),
        (CLEAN.encode("cp1252"), "is not UTF-8 text. Save it again as UTF-8"),
        (CLEAN.encode("utf-16"), "is not UTF-8 text. Save it again as UTF-8"),
    ],
)
def test_a_mistake_is_told_with_its_key_its_value_and_the_fix(content, told):
    with pytest.raises(SettingsError) as refused:
        load(content)
    assert str(refused.value).startswith("relaine.toml") and told in str(refused.value)


def test_a_condition_may_use_all_that_the_library_offers():
    when = """params.at.all(t, timestamp(t).getDayOfWeek() < 6) // it's a comment
        && size(string(int(cost))) < 9 && type(params.id) == string && params.id.matches(r'^(\\d+)$')
        && params.to.exists_one(a, a.matches('^' + requester)) && !params.id.contains(".matches(x)") """
    assert load(f"{RULE}when = '''{when}'''").rules[0].when == when


def test_every_mistake_is_told_at_once():
    with pytest.raises(SettingsError) as refused:
        load(RULE + "quorum = 0\n" + RULE + "colour = 1")
    assert [line.partition(" =")[0] for line in str(refused.value).splitlines()] == [
        "relaine.toml, line 4: rules[1].quorum",
        "relaine.toml, line 8: rules[2].colour",
    ]


@pytest.mark.parametrize(
    "line",
    [
        'headers = "Bearer hunter2"',
        'Headers = "Bearer hunter2"',
        'header = ["Bearer hunter2"]',
        'token = "hunter2"',
        'url = "https://me:hunter2@render.example"',
        'url = "render.example/?key=hunter2"',
    ],
)
def test_a_mistake_never_repeats_a_secret(line):
    with pytest.raises(SettingsError) as refused:
        load(f"[actions.render]\n{line}")
    assert "hunter2" not in str(refused.value)


def test_a_file_that_was_named_must_exist():
    with pytest.raises(SettingsError, match=r"gone\.toml cannot be read"):
        load_rulebook(Path("gone.toml"))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffRELAINE_MODEL=modèle\r\nSLACK_BOT_TOKEN=xoxb-1\r\nKEY=clé\r\n",
        "relaine_model = \"modèle\"  \nslack_bot_token='xoxb-1'\nKEY=clé",
        "# note\nexport RELAINE_MODEL=modèle # note\n\n  Slack_Bot_Token=xoxb-1 \nexport KEY=clé\n",
    ],
)
def test_dot_env_means_the_same_however_it_is_saved(saved):
    Path(".env").write_bytes(saved.encode())
    settings = Settings.load()
    assert (settings.model, settings.slack_bot_token.get_secret_value()) == ("modèle", "xoxb-1")
    assert environment()["KEY"] == "clé"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_dot_env_in_another_encoding_is_named_as_the_cause(encoding):
    Path(".env").write_bytes("RELAINE_MODEL=modèle\n".encode(encoding))
    with pytest.raises(SettingsError, match=r"\.env is not UTF-8"):
        Settings.load()


@pytest.mark.parametrize(
    "line", ["RELAINE_MODEL: hunter2", "set RELAINE_MODEL=hunter2", 'RELAINE_MODEL="hunter2', "KEY=“hunter2”"]
)
def test_a_line_of_dot_env_that_would_be_misread_is_named_without_its_value(line):
    Path(".env").write_text(f"RELAINE_PORT=9000\n\n{line}\n", "utf-8")
    with pytest.raises(SettingsError, match=r"\.env, line 3: write NAME=value") as refused:
        Settings.load()
    assert "hunter2" not in str(refused.value)
