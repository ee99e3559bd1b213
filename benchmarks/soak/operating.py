"""The soak's operator, who pauses, changes the rules and erases while the cycles and the faults go on."""

import asyncio
import signal
from fnmatch import fnmatch

from benchmarks.soak.agents import Agent
from benchmarks.soak.faults import lasting
from benchmarks.soak.installation import AGENTS, Installation
from benchmarks.soak.notes import marker
from benchmarks.soak.replicas import Replica

_GLOBS = ("*", "*", "call_*", "call_sql*")
_TRIES = 60


class Operator:
    def __init__(self, site: Installation) -> None:
        self._site, self._notes, self._chance = site, site.notes, site.chance
        self.acts = [self.pause, self.reload, self.erase]

    async def pause(self) -> bool:
        """What was not yet cleared to run when the pause was confirmed must not reach its target."""
        notes, glob = self._notes, self._chance.choice(_GLOBS)
        await self._insist("pause", glob)
        earlier = set(notes.cleared)
        await asyncio.sleep(self._chance.uniform(3, 8))
        effects, later = await self._site.effects(), (notes.calls[name] for name in notes.cleared - earlier)
        held = [call for call in later if fnmatch(call.action, glob) and call.action != "relaine.ask"]
        notes.ran_while_paused += [f"{call.name} {call.ids}" for call in held if effects[call.name]]
        await self._insist("resume")
        return bool(held)

    async def reload(self) -> bool:
        site, edition = self._site, self._notes.edition + 1
        if self._chance.random() < 0.3:
            site.write_rules(site.rules(edition) + "a mistake")
            await asyncio.sleep(3)
        site.write_rules(site.rules(edition))
        if self._chance.random() < 0.5:
            for replica in site.replicas:
                replica.signal(signal.SIGHUP)
        if is_held := all([await self._comes_to_hold(replica, edition) for replica in site.replicas]):
            self._notes.edition = edition
        else:
            self._notes.stuck.append(f"Edition {edition} of the rules was not taken up.")
        return is_held

    async def erase(self) -> bool:
        """Each call is then sent again, which must bring back neither its effect nor its words."""
        notes, due = self._notes, self._notes.to_erase
        notes.to_erase = []
        if not (calls := [notes.calls[name] for names in due for name in names]):
            return False
        # It takes a task's title, by which that effect is counted.
        await self._site.effects()
        with lasting(self._site, "erasure"):
            await self._insist("erase", "--yes", "--matching", marker(calls[0].name))
            if others := [it for call in calls[1:] for it in call.ids]:
                await self._insist("erase", "--yes", *others)
        notes.erased += [call.name for call in calls]
        for call in calls:
            was_run = any(self._site.watch.status[it] == "succeeded" for it in call.ids)
            if call.action == "file_parcel" and was_run:
                await Agent(self._site, AGENTS[1]).ask(call, key=f"{call.name} again")
            elif call.body and call.action != "file_parcel":
                await Agent(self._site).ask(call)
        return True

    async def _comes_to_hold(self, replica: Replica, edition: int) -> bool:
        """Asks it for a call that only that edition allows."""
        agent = Agent(self._site)
        for attempt in range(_TRIES):
            await asyncio.sleep(1.5)
            body, key = (
                {"action": "probe", "params": {"edition": edition}},
                f"{replica.data} {edition} {attempt}",
            )
            if (probe := await agent.send("proposals", body, key=key, to=replica))["status"] == "approved":
                await agent.send(f"proposals/{probe['id']}/withdraw", {})
                return True
        return False

    async def _insist(self, *words: str) -> None:
        for _ in range(_TRIES):
            run = await self._site.cli(*words, replica=self._chance.choice(self._site.replicas))
            if "Traceback" in run.err:
                self._notes.errors.append(f"relaine {words[0]}: {run.err[-600:]}")
            if not run.code:
                return
            self._notes.count("operations", f"{words[0]}_tried_again")
            await asyncio.sleep(1)
        self._notes.stuck.append(f"relaine {' '.join(words)}: {run.out}{run.err}")
