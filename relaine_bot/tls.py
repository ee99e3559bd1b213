"""The authorities that HTTPS calls trust. Loading them takes tens of milliseconds, so it is done once."""

from functools import cache

import httpx

tls_context = cache(httpx.create_ssl_context)
