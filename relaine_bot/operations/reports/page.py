"""One self-contained page: no script, nothing fetched. Its verdict comes first, so the rest is spooled."""

import asyncio
import shutil
from importlib.resources import files
from itertools import starmap
from tempfile import TemporaryFile
from typing import Self

from relaine_bot.domain import Proposal
from relaine_bot.evidence import CustodyFault, Event
from relaine_bot.evidence.export_format import Ending, Entry, Scope
from relaine_bot.evidence.log import checkpoint_text
from relaine_bot.gate.lookups.deeds import Deed
from relaine_bot.operations.export_check import ExportCheck
from relaine_bot.operations.replay import Story, Verdict
from relaine_bot.operations.reports.markup import HEAD, Markup, joined, tag
from relaine_bot.operations.reports.report import Report, person_in
from relaine_bot.operations.reports.timeline import aside, people_in, timeline


class Page(Report):
    def __enter__(self) -> Self:
        self._check = ExportCheck(self._header, self._header.trust)
        self._proposals, self._others = TemporaryFile(), TemporaryFile()
        return self

    def __exit__(self, *error: object) -> None:
        self._proposals.close()
        self._others.close()

    async def add(self, entries: list[Entry]) -> None:
        await self._draw(*await asyncio.to_thread(self._sort, entries))

    async def end(self, ending: Ending) -> list[CustodyFault]:
        await self._draw(self._check.end(ending), [])
        title, style = _title(self._header.scope), (files(__package__) / "page.css").read_text("utf-8")
        self._write(HEAD, tag("title", title), tag("style", Markup(style)), Markup("<main>"))
        self._write(tag("p.brand", "Relaine · chain of custody"), tag("h1", title))
        self._write(_verdict(self._check.verdict))
        self._proposals.seek(0)
        shutil.copyfileobj(self._proposals, self._file)
        if self._others.tell():
            self._write(Markup("<article>"), tag("header", tag("h2", "Other events")), Markup("<ol>"))
            self._others.seek(0)
            shutil.copyfileobj(self._others, self._file)
            self._write(Markup("</ol></article>"))
        self._write(_footer(ending), Markup("</main></html>\n"))
        return self._check.verdict.faults

    def _sort(self, entries: list[Entry]) -> tuple[list[Story], list[Event]]:
        stories, others = [], []
        for entry in entries:
            if not self._check.replay.concerns(entry):
                others.append(entry.event)
            if story := self._check.take(entry):
                stories.append(story)
        return stories, others

    async def _draw(self, stories: list[Story], others: list[Event]) -> None:
        told = [(story, await self._deeds(story)) for story in stories]
        people = {person_in(event.actor) for event in others}.union(*starmap(people_in, told))
        await self._names.learn(people - {""})
        drawn = (f"{timeline(story, deeds, self._names)}\n".encode() for story, deeds in told)
        await asyncio.to_thread(self._proposals.writelines, drawn)
        self._others.writelines(f"{aside(event, self._names)}\n".encode() for event in others)

    async def _deeds(self, story: Story) -> list[Deed]:
        if not story.envelope.hand_offs:
            return []
        proposal = Proposal.replay(story.envelope) if story.fault or not story.proposal else story.proposal
        return [await self._deed(proposal, link, self._check.replay.rulebooks) for link in proposal.links]

    def _write(self, *parts: Markup) -> None:
        self._file.write(joined(parts).encode())


def _title(scope: Scope) -> str:
    if scope.about:
        return f"Evidence for {scope.about}"
    bounds = {"from": scope.since, "until": scope.until}
    period = " ".join(f"{word} {at[:16].replace('T', ' ')}" for word, at in bounds.items() if at)
    return f"Evidence {period} UTC" if period else "Evidence for the whole audit log"


def _verdict(verdict: Verdict) -> Markup:
    counts = {"proposal": verdict.proposals, "signed step": verdict.links, "event": verdict.events}
    heading = "This evidence does not verify" if verdict.faults else "Every step is signed and unaltered"
    if verdict.lost and not verdict.faults:
        heading = f"What remains is signed and unaltered, but a restore lost {verdict.lost:,} events"
    tallies = (f"{count:,} {name}{'' if count == 1 else 's'}" for name, count in counts.items())
    unchecked = tag("ul", (tag("li", text) for text in verdict.unchecked))
    return tag(
        f"section.verdict.{'bad' if verdict.faults else 'good'}",
        tag("h2", heading),
        tag("p", " · ".join(tallies)),
        tag("ul", (tag("li", str(fault)) for fault in verdict.faults)) if verdict.faults else None,
        tag("details", tag("summary", "Not checked"), unchecked, open=""),
    )


def _footer(ending: Ending) -> Markup:
    caveat = (
        "Relaine checked these steps as it drew this page. The page itself is not signed, and the names on "
        "it are not part of the evidence. To check for yourself, ask for the same export as JSON Lines"
    )
    return tag(
        "footer",
        tag("p", f"{caveat} and run ", tag("code", "relaine verify FILE --trust KEYS"), "."),
        tag("p", "Ask the operator for KEYS, which is what ", tag("code", "relaine keys show"), " prints."),
        tag("p", f"The log had reached event {ending.checkpoint.position:,}:"),
        tag("pre", checkpoint_text(ending.checkpoint)),
    )
