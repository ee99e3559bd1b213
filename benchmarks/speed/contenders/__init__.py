"""Four ways to hold a call until a person approves it. All commit to SQLite with WAL and synchronous=FULL.

Each module has `opened(folder, provider)`, which yields a `Contender`. With a provider's URL the effect is a
call to it, and without one it is a row in a table of tasks.
"""

from typing import Protocol

NAMES = ("relaine", "langgraph", "dbos", "floor")


class Contender(Protocol):
    async def propose(self, title: str) -> str:
        """Returns a ticket once the call waits, durably."""

    async def approve(self, ticket: str) -> None:
        """Returns once the effect has happened, or cannot."""

    async def recover(self, ticket: str) -> None:
        """In a new process, take up what a killed one left."""
