"""`runs_only` in a rule's condition, against real bash, and the starter rulebook that rests on it."""

import json
import random
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from relaine_bot.policy.conditions import holds
from tests.support.command import relaine  # noqa: F401

STARTER = Path(__file__).parents[2] / "examples/coding-agents/relaine.toml"
ALLOWED = ["ls", "cat", "git status", "sort !-*o*", "git branch !*"]

PASSES = {
    "words": ["ls", " ls -l src/a.py 3 HEAD~1 --a=b é ", "git  status -s", "'git' st\"at\"us", r"l\s a\ b"],
    "quotes": ["cat '$(rm x); `rm x` > *'", r'cat "a\$b \" \`c\` d$"', "cat '' \"\"", "cat 'a\nrm'"],
    "lists": ["ls; cat a;", "ls && cat a || git status", "ls\n\ncat a\n", "ls &&\ncat", "ls;" * 1000],
    "pipes": ["ls | cat", "ls|cat|&sort -r", "ls 2>&1 | cat && ls"],
    "redirections": ["ls 2>/dev/null", "ls > /dev/null 2>&1", "ls &>/dev/null", "ls >&2", "cat < a.txt"],
    "comments": ["ls # ; rm x", "# it's $(fine)\nls", "ls # \\\ncat"],
    "continuations": ["ls \\\n  -l", "git \\\nstatus", "ls && \\\n  cat"],
    "barred words": ["sort -r foo", "git branch", "ls -o | sort"],
    "a program's words": [["ls"], ["git", "status", "$(rm x)", "; rm", "*"]],
    "a shell's words": [["bash", "-lc", "ls | cat"], ["/bin/zsh", "-c", "ls"], ["sh", "-c", "ls"]],
}
FAILS = {
    "words": ["rm", "lsof", "git", "git statusx", "'git status'", "git -c a=b status", "./ls", "LS", "ls/x"],
    "nothing": ["", " \n", "# ls", [], None, 5, {"ls": 1}, ["ls", 5], [["ls"]]],
    "lists": ["ls; rm", "ls && rm", "ls || rm", "ls\nrm", "ls & rm", "ls &", "(ls)", "{ ls; }", "! ls"],
    "pipes": ["ls | sh", "rm | ls", "ls |& rm", "ls 2>&1 | rm"],
    "substitutions": ["ls $(ls)", "ls `ls`", 'ls "$(ls)"', 'ls "`ls`"', "cat <(ls)", "ls >(cat)", "$(ls)"],
    "variables": ["ls $A", 'ls "$A"', "ls ${A:=b}", "ls $((1))", "ls $[1]", r"ls $'\x41'", 'ls $"a"'],
    "expansions": ["ls *", "ls a?", "ls [ab]", "ls {a,b}", "ls ~", "ls a=~", "ls a=b:~", "ls =rm", "ls ^a"],
    "assignments": ["A=b ls", "PATH=.; ls", "export A=b; ls", "ls=a", "ls {a}>/dev/null"],
    "writes": ["ls > a", "ls >> a", "ls 2>a", "ls &>a", "ls >|a", "ls >&a", "cat <>a", ">a ls", "ls; >a"],
    "near misses": ["ls >/dev/null/../a", "ls >/dev/nullx", "ls >&1x", "sort >/dev/null -o a"],
    "devices": ["cat < /dev/tcp/127.0.0.1/1", "cat </dev/'tcp'/127.0.0.1/1"],
    "here-documents": ["cat <<E\n$(rm)\nE", "cat <<'E'\na\nE", "cat <<E | rm\nE", "cat <<< a"],
    "functions": ["ls() { rm; }; ls", "function ls { cat; }", "alias ls=rm\nls"],
    "keywords": ["if ls; then ls; fi", "for a in b; do ls; done", "while ls; do ls; done", "coproc ls"],
    "comments": ["ls # a\nrm", "ls a#; rm", "ls # \\\nrm", "ls ''#; rm", "ls \\ #; rm"],
    "continuations": ["ls\\\nof", "sort -\\\no a", "ls\n\\\nrm", "ls \\\n\nrm", 'sort "-\\\no"', "ls \\"],
    "misread by the parser": ["ls a\n\\rm", "ls\rof", "ls\x0bof", "ls\\ of", "\\ ls", "\ufeffls", "ls\0"],
    "wrappers": ["env ls", "ls | xargs ls", "sudo ls", "time ls", "command ls", "eval ls", "bash -c ls"],
    "broken": ["ls 'a", 'ls "a', "ls &&", "| ls", "ls ;; ls", "ls )", "ls\n; ls"],
    "barred words": ["sort -o a", "sort -ro a", "sort '-'\\o", "sort --output=a", "git branch -D a"],
    "too much": ["ls " + "a" * 4000, "ls|" * 101 + "ls", ["ls", "a" * 4000]],
    "a program's words": [["rm"], ["git status"], ["ls; rm"], ["env", "ls"], ["sort", "-o", "a"]],
    "a shell's words": [["bash", "-c", "rm"], ["./bash", "-c", "ls"], ["bash", "-c", "ls", "a"]],
}


def passes(command, allowed=ALLOWED):
    return holds(f"runs_only(params.command, {json.dumps(allowed)})", {"params": {"command": command}})


@pytest.mark.parametrize("kind", PASSES)
def test_plain_uses_of_the_listed_commands_pass(kind):
    assert [command for command in PASSES[kind] if not passes(command)] == []


@pytest.mark.parametrize("kind", FAILS)
def test_everything_else_does_not(kind):
    assert [command for command in FAILS[kind] if passes(command)] == []


def test_bash_runs_nothing_else_for_a_line_that_passes(tmp_path):
    """PATH is empty. Bash hands every command to a function that writes down its words."""
    chance = random.Random(1)
    common = ["ok", "ok", "ok", "git st", "git st", "no", "-x", "a", "'a b'", "2>&1", ">/dev/null"]
    between = [" ", " ", " ", ";", " && ", "||", " | ", "\n", " \\\n"]
    odd = [
        *"\\'\"#$`&<>(){}*?~=!-2\n\t\r é",
        "\\\n",
        "\\ ",
        "''",
        '""',
        " #",
        "$(no)",
        "<<",
        "\\no",
        "\u2003",
    ]
    lines = set()
    for _ in range(6000):
        parts = ["ok"]
        for _ in range(chance.randint(1, 4)):
            parts += [chance.choice(between), chance.choice(common)]
        line = "".join(parts)
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(line))
            line = line[:at] + chance.choice(odd) + line[at:]
        if passes(line, ["ok !-x", "git st"]):
            lines.add(line)
    (folder := tmp_path / "folder").mkdir()
    (folder / "-x").touch()
    # A line break would split the write, and the commands of a pipe write at the same time.
    script = r"""command_not_found_handle() { IFS=$'\1'; printf '%s\0' "${*//$'\n'/N}" >> ../ran; }; """
    script += "".join(f"eval {shlex.quote(line)}\n" for line in sorted(lines))
    (tmp_path / "script").write_text(script)

    subprocess.run(
        [shutil.which("bash"), "../script"], cwd=folder, env={"PATH": "/nowhere"}, capture_output=True
    )

    ran = [words.split("\1") for words in (tmp_path / "ran").read_text().split("\0")[:-1]]
    assert len(ran) > len(lines) > 200
    assert [w for w in ran if w[:2] != ["git", "st"] and (w[0] != "ok" or "-x" in w)] == []
    assert [file.name for file in folder.iterdir()] == ["-x"]


@pytest.mark.parametrize("rest", ["", ", 'ls'", ", ['ls', '']", ", ['!-o']", ", ['ls'], ['cat']"])
def test_a_wrong_list_is_a_mistake_in_the_file(relaine, tmp_path, monkeypatch, rest):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    Path("relaine.toml").write_text(
        f'[[rules]]\naction = "run"\nwhen = "runs_only(params.command{rest})"\neffect = "allow"'
    )
    told = relaine("rules", "test", "run", '{"command": "ls"}')
    assert told.code == 2
    assert "line 3" in told.err
    assert "Write it as in runs_only(params.command, ['ls', 'git status'])" in told.err


@pytest.fixture
def effect(relaine, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    shutil.copy(STARTER, tmp_path)
    return lambda action, **params: relaine("rules", "test", action, json.dumps(params)).out.split(":")[0]


def test_the_starter_rulebook_lets_each_program_read_and_asks_about_its_other_tools(effect):
    for action in ("claude.Read", "claude.Grep", "codex.view_image", "gemini.read_file"):
        assert effect(action) == "allow"
    for action in ("claude.Write", "claude.WebFetch", "claude.Bash", "codex.apply_patch", "gemini.replace"):
        assert effect(action) == "review"
    for action in ("claude.Bash", "codex.Bash", "gemini.run_shell_command"):
        assert (effect(action, command="ls"), effect(action, command="rm a")) == ("allow", "review")
    assert effect("codex.Bash", command=["bash", "-lc", "ls"]) == "allow"
    assert effect("codex.Bash", command=["rm", "a"]) == "review"
    assert effect("claude.mcp__db__query", command="ls") == "review"
    assert effect("refund", command="ls") == "deny"


def test_the_starter_rulebook_asks_about_reading_commands_that_write_or_run_others(effect):
    reading = [
        "git status && git diff --stat HEAD~1 && git log --oneline -5 && git branch",
        "find . -name '*.py' -o -type d 2>/dev/null | sort -r | uniq -c | head -n 20",
        r'rg -n "def \w+" src || grep -rn TODO . | wc -l',
        "sed -n '1,200p' src/app.py",
        "rg --pretty --max-filesize 1M zip && git log '--format=%h %s'",
    ]
    others = [
        *(rf"find . {option} rm '{{}}' \;" for option in ("-exec", "-execdir", "-ok", "-ex''ec")),
        *("find . -delete", "find . -fprintf a b", "find . -fls a"),
        *("git diff --output=a", "git log --output a", "git show --ext-diff", "git -c core.pager=rm log"),
        *("git branch -D main", "rg --pre rm a", "rg --hostname-bin=rm a", "grep --filter='*:rm' a"),
        *("rg -z a", "rg -iz a", "rg --search-zip a", "git log --show-signature", "git show --remerge-diff"),
        *("git show --format=%GS", "git status --help", "grep --save-config", "find . -rm"),
        *("sort -uo a", "sort --out=a", "sort --compress-program=rm", "uniq a b"),
        *("sed -n '1,2p' -i", "sed -n '1,2p' a\nrm a", "sed -n '1e rm' a", "echo a > b"),
    ]
    assert [line for line in reading if effect("claude.Bash", command=line) != "allow"] == []
    assert [line for line in others if effect("claude.Bash", command=line) != "review"] == []
