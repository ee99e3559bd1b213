"""Three scripted agents. Each is a process, which reads standard input and signs with its own RELAINE_KEY."""

import json
import sys
from pathlib import Path
from typing import Any

from relaine_bot.client import Client, Parcel, RelaineError, step

Figures = dict[str, Any]


@step("Read the figures from the payslip")
def extract(payslip: str) -> Figures:
    said = dict(line.split(": ") for line in payslip.splitlines() if ": " in line)
    return {"taxpayer": said["Taxpayer"], "income": int(said["Income"]), "withheld": int(said["Withheld"])}


@step("Work out the tax: a fifth of income over 12,000", after="extractor")
def calculate(figures: Figures) -> Figures:
    return figures | {"tax": max(figures["income"] - 12_000, 0) // 5}


@step("Fill in the return", after="review:check_return")
def fill_in(figures: Figures) -> Figures:
    return figures | {"to_pay": figures["tax"] - figures["withheld"]}


def extractor(payslip: str) -> str:
    return extract(Parcel.of(payslip)).to_json()


def calculator(wire: str) -> str:
    return calculate(Parcel.from_json(wire)).to_json()


def filer(wire: str) -> str:
    with Client() as relaine:
        checked = relaine.review("check_return", Parcel.from_json(wire))
        filled_in = fill_in(checked)
        filed = relaine.run(relaine.propose("file_return", filled_in), send_to_the_tax_office)
    path = (f"  {number}. {link.by}: {link.statement}" for number, link in enumerate(filled_in.links, 1))
    return "\n".join([f"Filed {filed}, by this path:", *path])


def send_to_the_tax_office(tax_return: Figures) -> str:
    filed = Path("data/tax_return.json")
    filed.write_text(json.dumps(tax_return, indent=2))
    return str(filed)


if __name__ == "__main__":
    agent = {"extractor": extractor, "calculator": calculator, "filer": filer}[sys.argv[1]]
    try:
        print(agent(sys.stdin.read()))
    except RelaineError as error:
        sys.exit(f"The {sys.argv[1]} stopped. {error}")
