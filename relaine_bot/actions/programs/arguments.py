"""Keeps a parameter a value on a command line: never the program, an option or a shell's text.

What a program does with a value is its own affair. Only the common ways to run one as code are known.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import PurePath

from relaine_bot.actions.templates import fill, placeholders, text_of
from relaine_bot.domain import InvalidParams
from relaine_bot.evidence import JsonObject

# Linux takes 128 KiB in one argument.
_VALUE_MAX_BYTES = 100_000
_SHELL = r"(ba|da|a|z|k|mk|c|tc|fi)?sh"
# Each interpreter, with the options that give it code and those that take some other value.
_INTERPRETERS = {
    _SHELL: (r"-[a-zA-Z]*c[a-zA-Z]*|--command", r"[-+][a-z]*[oO]|--rcfile|--init-file"),
    r"(python|pypy)[\d.]*": (r"-[a-zA-Z]*c", r"-[WX]"),
    r"node|perl|ruby|php|lua": (r"-[a-zA-Z]*[eEpr]|--eval|--print", r"-I"),
    r"[gm]?awk": (r"-e|--source", r"-[vF]"),
    r"pwsh|powershell": (r"(?i)-c(ommand)?", r"(?i)-ExecutionPolicy"),
}
# These give the text after `-c` to a shell, wherever among their arguments it comes.
_TAKES_SHELL_TEXT = r"su|runuser|flock|script"
# These run the first of their arguments that is not a setting. Each has options that take a value.
_WRAPPERS = {
    "sudo": r"-[ugCD]|--user|--group",
    "doas": r"-u",
    "env": r"-[uC]",
    "timeout": r"-[ks]",
    "nice": r"-n",
    **dict.fromkeys(("nohup", "setsid", "stdbuf", "time", "xargs", "busybox"), r"-[oInP]"),
}
_WRAPPERS_SETTING = r"(?s)-(?!-split-string=).*|\w+=.*|[\d.]+[smhd]?"


def check_command(command: tuple[str, ...]) -> tuple[str, ...]:
    """Raises `ValueError` where a parameter would be more than a value."""
    if not command or not command[0].strip():
        raise ValueError('Name a program, as in ["systemctl", "restart", "{service}"]')
    if any("\0" in argument for argument in command):
        raise ValueError("An argument cannot hold a NUL character. Remove it")
    program = _program(command)
    for name in placeholders(command[program]):
        raise ValueError(
            f"{{{name}}} would choose the program. Name one, and give each argument its own quotes"
        )
    for text in _code(command, program):
        for name in placeholders(text):
            advice = f'Pass it after the code, as in ["sh", "-c", "echo \\"$1\\"", "sh", "{{{name}}}"]'
            raise ValueError(f"{{{name}}} would be run as code. {advice}")
    for argument in command:
        for name in placeholders(argument)[:1]:
            if argument.startswith("-") and "=" not in argument.partition(f"{{{name}}}")[0]:
                advice = f'Write "--option={{{name}}}", or give it an argument of its own'
                raise ValueError(f"{{{name}}} would be part of an option's name. {advice}")
    return command


def arguments(command: Sequence[str], params: JsonObject, expand: Callable[[str], str] = str) -> list[str]:
    """Raises `InvalidParams` for a value that would not stay one."""
    problems: dict[str, str] = {}
    is_remote = _is(command[_program(command)], "ssh")
    for template in command:
        for name in placeholders(template):
            text = text_of(name, params)
            if text.startswith("-") and not template.startswith("-") and fill(template, params)[0] == "-":
                problems[name] = f"The {name} cannot begin with a dash, which would make it an option."
            elif len(text.encode()) > _VALUE_MAX_BYTES:
                problems[name] = f"The {name} is too long for a command line."
            elif is_remote and shlex.quote(text) != text:
                allowed = "letters, digits and @ % + = : , . / _ -"
                problems[name] = f"The {name} goes to a shell through ssh, so it can hold only {allowed}."
        if not problems and fill(template, params).startswith("-") and not template.startswith("-"):
            name = placeholders(template)[0]
            problems[name] = f"The {name} cannot be empty, which would make an option of what follows it."
    if problems:
        raise InvalidParams(problems)
    return [fill(template, params, expand=expand) for template in command]


def command_line(command: Sequence[str], params: JsonObject) -> str:
    """On one line, quoted as for a shell, so that it is plain where each argument ends."""
    return " ".join(map(_quoted, arguments(command, params)))


def _quoted(argument: str) -> str:
    if argument.isprintable():
        return shlex.quote(argument)
    spelled = (it if it.isprintable() and it != "\\" else _escape(it) for it in argument)
    return "$'" + "".join(spelled).replace("'", r"\'") + "'"


def _escape(character: str) -> str:
    # To a shell, `\x85` is a byte and not a character.
    is_ambiguous = 0x80 <= ord(character) <= 0xFF
    return rf"\u{ord(character):04x}" if is_ambiguous else character.encode("unicode_escape").decode()


def _is(argument: str, programs: str) -> bool:
    return bool(re.fullmatch(programs, PurePath(argument).name))


def _program(command: Sequence[str]) -> int:
    """Its position, past such as `sudo -u app` and `env NAME=value`."""
    found, position = 0, 1
    while (wrapper := PurePath(command[found]).name) in _WRAPPERS and position < len(command):
        if re.fullmatch(_WRAPPERS[wrapper], command[position]):
            position += 1
        elif not re.fullmatch(_WRAPPERS_SETTING, command[position]):
            found = position
        position += 1
    return found


def _code(command: Sequence[str], program: int) -> list[str]:
    """The arguments that an interpreter would run, or take for the name of its script."""
    found = []
    for position, argument in enumerate(command):
        rest = list(command[position + 1 :])
        if _is(argument, _TAKES_SHELL_TEXT):
            pairs = zip([argument, *rest], rest, strict=False)
            found += [it for flag, it in pairs if flag in ("-c", "--command") or it.startswith("--command=")]
        for names, (gives_code, takes_a_value) in _INTERPRETERS.items():
            if _is(argument, names):
                # Further on, a name alone proves nothing: `kubectl drain node {name}`.
                found += _first_operands(rest, gives_code, takes_a_value, runs_a_script=position == program)
    return found


def _first_operands(
    rest: list[str], gives_code: str, takes_a_value: str, *, runs_a_script: bool
) -> list[str]:
    found, is_code_next, remaining = [], runs_a_script, iter(rest)
    for argument in remaining:
        option = argument.partition("=")[0]
        if re.fullmatch(gives_code, option):
            found.append(argument)
            is_code_next = option == argument
        elif re.fullmatch(takes_a_value, argument):
            next(remaining, None)
        elif not argument.startswith("-"):
            if not is_code_next:
                break
            found.append(argument)
            is_code_next = False
            # Only `perl -e one -e two` goes on. After a shell's text or a script's name, all is values.
            if not re.fullmatch(gives_code, "-e") or len(found) == 1:
                break
    return found
