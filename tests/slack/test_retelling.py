"""Errors, reasons and notes are made in English, and each can be said again in every other language."""

import ast
import re
from pathlib import Path

import pytest

import relaine_bot
from relaine_bot.domain import Refusal, Setback, reasons
from relaine_bot.evidence import Defect
from relaine_bot.slack.views.form import WHY_FIELD
from relaine_bot.wording import entries, languages, speaking
from relaine_bot.wording.retelling import CONTEXT, retold
from relaine_bot.workspace import ADA, AUDIT
from tests.support.bot import CONFIG, id_of
from tests.support.forms import opened

SOURCE = Path(relaine_bot.__file__).parent
BELOW_SLACK = (
    "actions",
    "domain",
    "evidence",
    "gate",
    "ledger",
    "policy",
    "reading",
    "tasks/grammar",
    "tasks/actions.py",
    "tasks/types.py",
)
# Files, and names in them, whose words only a terminal, a log, an agent or a model reads.
NEVER_IN_SLACK = {
    "actions/programs/hosting.py": "_answer",
    "actions/programs/processes.py": "_WATCHDOG",
    "actions/webhooks.py": "send",
    "domain/formats.py": "*",
    "domain/grants.py": "_can_be_compared_as_text",
    "domain/pauses.py": "__str__ explanation",
    "domain/payloads.py": "own_note",
    "evidence/agent_signer.py": "*",
    "evidence/export_format.py": "*",
    "evidence/faults.py": "AFTER_A_BROKEN_LOG BrokenExport",
    "evidence/keyring.py": "*",
    "evidence/keys.py": "*",
    "gate/agent_keys.py": "*",
    "gate/asking/agents.py": "*",
    "gate/asking/freezing.py": "_review_of",
    "gate/running/agents.py": "*",
    "gate/running/second_look.py": "at",
    "gate/running/webhooks.py": "*",
    "gate/tokens.py": "*",
    "ledger/memory.py": "attempt",
    "ledger/passkeys.py": "remove",
    "policy/conditions.py": "_TOO_SLOW _worked_out",
    "policy/meaning.py": "meaning_of",
    "policy/shell.py": "runs_only",
    "reading/language.py": "*",
    "reading/ollama_model.py": "_THINK_FIRST __init__ pull",
    "reading/prompt.py": "*",
    "reading/readers.py": "_parse",
    "tasks/grammar/cases.py": "*",
}
HOLE = "\0"


def texts(node, within=()):
    """Each string that reads as words and is not given to `_`, with the names that it stands under."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.Call) and ast.unparse(node.func) in (
        "_",
        "N_",
        "ngettext",
        "re.compile",
        "regex.compile",
        "RuntimeError",
        "AssertionError",
    ):
        return
    if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        text = "".join(part.value if isinstance(part, ast.Constant) else HOLE for part in parts)
        text = re.sub(rf"\{{[\w{HOLE}]*\}}|\{{\{{|\}}\}}", HOLE, text)
        if re.search(rf"\b[A-Za-z][a-z]+ [a-z{HOLE}]+ [a-z]{{2}}|[a-z] [a-z]+\.$", text) and not re.search(
            r"\b(SELECT|WHERE|INTO|ORDER|PRAGMA)\b", text
        ):
            yield within, text
        return
    named = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    name = getattr(node, "name", "") or getattr(named, "id", "")
    for child in ast.iter_child_nodes(node):
        yield from texts(child, (*within, name))


@pytest.mark.parametrize("code", languages()[1:])
def test_whatever_can_reach_slack_is_in_the_catalogue(code):
    listed = "\n".join(re.sub(r"\{\w+\}", HOLE, english) for english in entries(code, CONTEXT))
    absent = []
    for path in sorted(SOURCE.rglob("*.py")):
        file = path.relative_to(SOURCE).as_posix()
        exempt = NEVER_IN_SLACK.get(file, "").split()
        if not file.startswith(BELOW_SLACK) or exempt == ["*"]:
            continue
        for names, text in texts(ast.parse(path.read_text())):
            for sentence in re.split(r"(?<=[.?])\s+", text.strip()):
                shape = ".*".join(map(re.escape, sentence.strip(f"{HOLE} .:").split(HOLE)))
                if not {*names} & {*exempt} and not re.search(shape, listed):
                    absent.append(f"{file}: {sentence.replace(HOLE, '{}')}")
    assert not absent, "\n".join(['List each under msgctxt "retold", or in NEVER_IN_SLACK:', *absent])


@pytest.mark.parametrize("code", languages()[1:])
def test_each_entry_is_recognised_and_keeps_its_values(code):
    samples = {"number": "7", "day": "Friday 1 January 2027", "ours": "it cannot be read", "quotes": "“Z{0}”"}
    for english, translation in entries(code, CONTEXT).items():
        holes = re.findall(r"\{(\w+)\}", english)
        assert sorted(holes) == sorted(re.findall(r"\{(\w+)\}", translation)), english
        values = {hole: samples.get(hole.rstrip("1234"), f"Z{{{hole}}}") for hole in holes}
        with speaking(code):
            said = retold(english.format(**values))
        assert all(piece in said for piece in re.split(r"\{\w+\}", translation)), english
        assert all(value in said for value in values.values() if "Z" in value), english


def test_words_that_are_not_ours_are_never_changed():
    theirs = "No. A rule forbids it. The title is missing."
    with speaking("fr"):
        assert retold(theirs) == theirs
        assert retold(f"A rule forbids it. {theirs}") == f"A rule forbids it. {theirs}"
        assert retold(f"Relaine could not look that up: {theirs}").endswith(f"recherche\xa0: {theirs}")
        assert retold(f"“{theirs}” is missing.") == f"Il manque «\xa0{theirs}\xa0»."
        for endless in ("The a is not valid: " * 190 + ".", "A rule forbids it. " * 200, "“" * 10**6):
            assert retold(endless) == endless


@pytest.mark.parametrize("code", languages()[1:])
def test_each_reason_in_the_audit_has_a_name(code):
    assert {*Refusal, *Setback, *Defect, *reasons._SENTENCES} - entries(code, "reason").keys() == set()


@pytest.mark.sqlite
async def test_a_note_is_signed_in_english_and_a_persons_words_are_shown_as_written(idle_bot, ws):
    bot, ours = idle_bot, "A rule forbids it."
    bot.config.write_text(f'{CONFIG}language = "fr"\n')
    ws.users[ADA].locale = "fr-FR"
    await bot.start()

    card = await bot.propose(f'add "{ours}" due 2020-03-03')
    assert "Le mardi 3 mars 2020 est déjà passé." in card.text and ours in card.text
    assert (
        await bot.running.gate.ledger.get(id_of(card))
    ).snapshot.note == "Tuesday 3 March 2020 is in the past."

    form = await opened(bot, ADA, card, "Modifier")
    ack = await ws.submit(ADA, form, {WHY_FIELD: ours, "title": "Autre"})
    edited = await ws.until(lambda: bot.card(re.search(r"P-\w+", str(ack.payload))[0]))
    assert ours in edited.text and "interdit" not in edited.text

    bot.config.write_text(bot.config.read_text() + '[[rules]]\naction = "x"\napprovers = ["*"]\nquorom = 2\n')
    await bot.reload()
    await ws.until(
        lambda: any("Cette clé n’existe pas. Écrivez quorum." in it.text for it in ws.messages(AUDIT))
    )
