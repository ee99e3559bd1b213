"""Tells Relaine of a broken parcel, if this process has a token. The fault is raised either way."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from relaine_bot.errors import RelaineError
from relaine_bot.evidence.parcels import BrokenParcel

_PATIENCE_SECONDS = 2.0


def report(fault: BrokenParcel) -> None:
    # The clients take parcels, so they import this module.
    from relaine_bot.client.clients import Client

    recorded: list[bool] = []

    def send() -> None:
        with suppress(RelaineError), Client() as client:
            recorded.append(client.report_fault(fault))

    # No timeout of a request covers a slow name server, a trickling answer and a rate limit together.
    sender = Thread(target=send, name="relaine-fault", daemon=True)
    sender.start()
    sender.join(_PATIENCE_SECONDS)
    fault.add_note(
        "It was reported to Relaine." if any(recorded) else "Relaine has not confirmed a report of it."
    )


@contextmanager
def reporting() -> Iterator[None]:
    try:
        yield
    except BrokenParcel as fault:
        report(fault)
        raise
