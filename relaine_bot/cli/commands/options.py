"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Demo = Annotated[bool, typer.Option("--demo", help="Use the demo's data.")]
ProposalId = Annotated[
    str | None, typer.Argument(metavar="ID", help="One proposal, such as P-7K3QX9AB, or task:12.")
]
