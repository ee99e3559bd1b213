"""The command's process, and who gets each signal.

Signals are held back except where a step can safely be cut short, so none falls between a claim and its
report. The command stays in our process group, where it has the terminal and dies with a job that is killed.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from relaine_bot.errors import RelaineError

_PASSED_ON = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
# What is sent to the whole group, as Ctrl-C is, has reached the command already, and to Terraform a second
# one means "stop without saving". A signal does not say whom else it went to, so this idle member is asked.
_WITNESS = """
import os, signal
while asked := os.read(0, 1):
    os.write(1, bytes([asked[0] in signal.sigpending() and signal.sigwait(asked)]))
"""
# `timeout` and systemd signal us first, and then the others.
_STRAGGLER_SECONDS = 0.05


class Interrupted(BaseException):
    """Not an `Exception`, which a library might catch."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Interrupted by {signal.Signals(number).name}.")


class Signals:
    """Takes this process's signals over for good. It must have no other thread."""

    def __init__(self) -> None:
        # One that is ignored, as under nohup, stays so for us and for the command.
        self._held = {number for number in _PASSED_ON if signal.getsignal(number) is not signal.SIG_IGN}
        self._first_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*self._held, signal.SIGCHLD})
        # Without a handler it may be discarded, and the command's status with it.
        signal.signal(signal.SIGCHLD, lambda *_: None)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Raises `Interrupted`, once, also for a signal that came before."""
        is_open = True

        def interrupt(number: int, _: object) -> None:
            nonlocal is_open
            if is_open:
                is_open = False
                raise Interrupted(number)

        for number in self._held:
            signal.signal(number, interrupt)
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, self._held)
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, self._held)

    def run(self, words: Sequence[str]) -> int:
        """Returns its status, or minus the signal that ended it. It raises only if nothing was started."""
        watch = [sys.executable, "-I", "-S", "-c", _WITNESS]
        pipe = subprocess.PIPE
        with subprocess.Popen(watch, stdin=pipe, stdout=pipe, bufsize=0, env=_environment()) as witness:
            child = self._start(words)
            while (status := child.poll()) is None:
                number = signal.sigwait({*self._held, signal.SIGCHLD})
                # By now it may have ended, or be another user's.
                with suppress(OSError):
                    if number != signal.SIGCHLD and not _has_reached(child, witness, number):
                        child.send_signal(number)
        return status

    def _start(self, words: Sequence[str]) -> subprocess.Popen[bytes]:
        for number in self._held:
            signal.signal(number, signal.SIG_DFL)
        unblock = partial(signal.pthread_sigmask, signal.SIG_SETMASK, self._first_mask)
        if came := self._held & signal.sigpending():
            raise Interrupted(min(came))
        try:
            # The caller's other descriptors, such as those of `<(…)`, go to it too. Python's own never do.
            return subprocess.Popen(words, env=_environment(), close_fds=False, preexec_fn=unblock)
        except OSError as error:
            raise RelaineError(f"{words[0]} could not be started: {error.strerror}.") from error


def _has_reached(child: subprocess.Popen[bytes], witness: subprocess.Popen[bytes], number: int) -> bool:
    assert witness.stdin and witness.stdout
    time.sleep(_STRAGGLER_SECONDS)
    with suppress(BrokenPipeError):
        witness.stdin.write(bytes([number]))
    return witness.stdout.read(1) == bytes([number]) and os.getpgid(child.pid) == os.getpgrp()


def _environment() -> dict[str, str]:
    """With the token, the command could report its own outcome, or use this agent's other approvals."""
    return {name: value for name, value in os.environ.items() if name.upper() != "RELAINE_TOKEN"}
