"""A scripted agent that writes forty files to one folder, five at a time, and then one to another."""

import asyncio
import sys
from pathlib import Path

from relaine_bot.client import AsyncClient


async def write(relaine: AsyncClient, root: Path, folder: str, name: str) -> str:
    params = {"folder": folder, "name": name, "text": f"The contents of {name}."}
    decided = await relaine.wait(await relaine.propose("write_file", params))
    if decided.status != "approved":
        return f"{folder}/{name} was not written: it is {decided.status}."
    # What the claim returns is what was approved.
    claimed = await relaine.claim(decided)
    approved = claimed.params or {}
    (root / approved["folder"]).mkdir(parents=True, exist_ok=True)
    (root / approved["folder"] / approved["name"]).write_text(approved["text"])
    await relaine.report(claimed, ok=True)
    return f"Wrote {folder}/{name}."


async def main(root: Path) -> None:
    async def work() -> None:
        for name in names:
            print(await write(relaine, root, "pages", name))

    names = (f"page-{number:02}.txt" for number in range(1, 41))
    async with AsyncClient() as relaine:
        print("Five cards are on their way to #approvals. Click Approve similar on one.")
        await asyncio.gather(*(work() for _ in range(5)))
        print("The next write is to another folder, so it asks.")
        print(await write(relaine, root, "settings", "site.txt"))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1] if sys.argv[1:] else "data/forty-writes")))
