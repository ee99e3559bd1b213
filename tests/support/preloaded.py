"""What the fork server does once, and each fork would otherwise do again."""

import gc

import cel  # noqa: F401
import uvicorn.lifespan.off
import uvicorn.protocols.http.auto
import uvicorn.protocols.websockets.auto  # noqa: F401

import relaine_bot.cli.root
import relaine_bot.cli.serve  # noqa: F401
import tests.support.kills  # noqa: F401
from relaine_bot.reading.language import languages
from relaine_bot.tls import tls_context

languages()
tls_context()
# A sweep would make each fork copy every page.
gc.freeze()
