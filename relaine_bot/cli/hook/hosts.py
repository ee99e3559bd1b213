"""What each coding agent sends to a hook, and what it takes back. See docs/developers/coding-agents.md."""

import json
import os
import re
from typing import Any

from relaine_bot.errors import InvalidInput

Json = dict[str, Any]

_LABEL = "description"
_LABEL_MAX_LENGTH = 500
_PLACE_MAX_LENGTH = 490


class Host:
    name: str
    title: str
    settings_file: str
    before = "PreToolUse"
    after: tuple[str, ...] = ("PostToolUse",)
    # The tools whose `description` is the model's label for the call, which it rewords when it tries again.
    labelled: tuple[str, ...] = ()
    # Whether the event after a tool has the input that ran, and not what the model wrote.
    tells_what_ran = True

    def limits(self, seconds: int, *, is_before: bool) -> Json:
        return {"timeout": seconds}

    def rewrite(self, call: "ToolCall", params: Json, notice: str) -> Json | None:
        """The answer that has the tool run with `params`, if there is one."""
        said = {"updatedInput": call.label | params, "additionalContext": notice}
        return {"hookSpecificOutput": {"hookEventName": self.before, **said}}

    def went_well(self, event: Json, response: Json) -> bool | None:
        """None where it was cut short."""
        raise NotImplementedError

    def tells_outcome(self, call: "ToolCall") -> bool:
        """Otherwise a call that went well is only known to have started."""
        is_background = call.params.get("run_in_background") or call.params.get("is_background")
        return not (call.tool in self.labelled and is_background)

    def mention(self, notice: str) -> Json | None:
        """The answer after a tool that tells the model of an edit, where `rewrite` could not."""
        return None


class Claude(Host):
    name, title, settings_file = "claude", "Claude Code", "~/.claude/settings.json"
    after = ("PostToolUse", "PostToolUseFailure")
    labelled = ("Bash", "PowerShell")

    def limits(self, seconds: int, *, is_before: bool) -> Json:
        return {"timeout": seconds, "onFailure": "block"} if is_before else {"timeout": seconds}

    def went_well(self, event: Json, response: Json) -> bool | None:
        if event.get("is_interrupt") or response.get("interrupted"):
            return None
        return bool(event["hook_event_name"] == "PostToolUse")


class Codex(Host):
    """Status 2 blocks a tool only if something is written to standard error."""

    name, title, settings_file = "codex", "Codex", "~/.codex/hooks.json"

    def rewrite(self, call: "ToolCall", params: Json, notice: str) -> Json | None:
        # It takes a rewrite that does not fit as a failed hook, and runs the old input.
        others = params | {"command": None} == call.params | {"command": None}
        if call.tool in ("Bash", "apply_patch") and not (others and isinstance(params.get("command"), str)):
            return None
        said = {"permissionDecision": "allow", "updatedInput": params, "additionalContext": notice}
        return {"hookSpecificOutput": {"hookEventName": self.before, **said}}

    def went_well(self, event: Json, response: Json) -> bool | None:
        return not response.get("isError")

    def tells_outcome(self, call: "ToolCall") -> bool:
        return call.tool != "Bash"


class Gemini(Host):
    name, title, settings_file = "gemini", "Gemini CLI", "~/.gemini/settings.json"
    before, after = "BeforeTool", ("AfterTool",)
    labelled = ("run_shell_command",)
    tells_what_ran = False

    def limits(self, seconds: int, *, is_before: bool) -> Json:
        # It counts in milliseconds.
        return {"timeout": seconds * 1000}

    def rewrite(self, call: "ToolCall", params: Json, notice: str) -> Json | None:
        # It merges these into the model's own, so none can be taken away.
        said = {"hookEventName": self.before, "tool_input": params}
        return (
            {"hookSpecificOutput": said, "systemMessage": notice} if set(call.params) <= set(params) else None
        )

    def went_well(self, event: Json, response: Json) -> bool | None:
        # A command that fails is no error to it. Only the lines that it puts after the output say so.
        ending = r"\n(Exit Code|Signal): \S+\n(Background PIDs: .*\n)?Process Group PGID: \d+(\n</\w+>)?\Z"
        return not (response.get("error") or re.search(ending, str(response.get("llmContent"))))

    def mention(self, notice: str) -> Json | None:
        return {"hookSpecificOutput": {"hookEventName": self.after[0], "additionalContext": notice}}


HOSTS = {host.name: host for host in (Claude(), Codex(), Gemini())}


class ToolCall:
    def __init__(self, host: Host, event: Json) -> None:
        self.host, self.event = host, event
        if event.get("hook_event_name") not in (host.before, *host.after):
            raise InvalidInput(f"This hook is for {host.title}'s {', '.join((host.before, *host.after))}.")
        if not (isinstance(tool := event.get("tool_name"), str) and tool and "tool_input" in event):
            raise InvalidInput("The hook's input lacks tool_name or tool_input.")
        self.tool, given = tool, event["tool_input"]
        self.has_run = event["hook_event_name"] in host.after
        self.takes_object = isinstance(given, dict)
        self.params: Json = dict(given) if self.takes_object else {"input": given}
        is_labelled = tool in host.labelled and isinstance(self.params.get(_LABEL), str)
        self.label: Json = {_LABEL: self.params.pop(_LABEL)} if is_labelled else {}
        folder = event.get("cwd") or os.getcwd()  # noqa: PTH109 - pathlib is slow to import
        self.place = f"In {folder} on {os.uname().nodename}."[-_PLACE_MAX_LENGTH:]

    @property
    def action(self) -> str:
        if re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", self.tool):
            return f"{self.host.name}.{self.tool}"
        from relaine_bot.client.tool_calls import action_name

        return action_name(f"{self.host.name}.", self.tool)

    @property
    def rationale(self) -> str:
        return str(self.label.get(_LABEL, ""))[:_LABEL_MAX_LENGTH]

    @property
    def waiting_note(self) -> str:
        """The same for a second try, which has another id and may order its arguments otherwise."""
        return self._note("waiting", self.place, self.params, os.environ.get("RELAINE_ON_BEHALF_OF"))

    def running_note(self, params: Json) -> str:
        """The same before and after the tool. Gemini CLI gives a call no id."""
        return self._note("running", self.event.get("session_id"), self.event.get("tool_use_id") or params)

    def _note(self, *parts: object) -> str:
        # With the token in it, the name's hash lets nobody try guesses at a hidden value.
        return json.dumps(
            [os.environ.get("RELAINE_TOKEN"), self.host.name, self.tool, *parts], sort_keys=True
        )
