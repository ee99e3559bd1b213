"""`relaine serve`, stopped with SIGSTOP at the first request's worst moment. It prints a line just before."""

import os
import signal
import sys

from relaine_bot.cli import main
from relaine_bot.ledger import Ledger
from relaine_bot.slack.messenger import Messenger

owner, name = {"holding the write lock": (Ledger, "_open"), "drawing a card": (Messenger, "post")}[
    sys.argv[1]
]
original = getattr(owner, name)


async def after_a_freeze(*arguments, **options):
    setattr(owner, name, original)
    print("freezing", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
    return await original(*arguments, **options)


setattr(owner, name, after_a_freeze)
sys.argv[1:] = ["serve"]
main()
