"""Money is a decimal string with a currency. Sums are made in whole millionths, never in floats."""

import re
from decimal import Decimal
from typing import Self

from relaine_bot.evidence import Record

MONEY_PATTERN = r"^\s*([0-9]{1,9}(?:\.[0-9]{1,6})?)\s*([A-Za-z]{3})\s*$"
_MILLION = 1_000_000


class Money(Record):
    amount: str
    currency: str

    @classmethod
    def parse(cls, text: object) -> Self:
        match = re.match(MONEY_PATTERN, text) if isinstance(text, str) else None
        if match is None:
            raise ValueError('Write an amount with a decimal point, then a currency, as in "0.90 USD"')
        return cls.of(int(Decimal(match[1]) * _MILLION), match[2].upper())

    @classmethod
    def of(cls, millionths: int, currency: str) -> Self:
        whole, fraction = divmod(millionths, _MILLION)
        return cls(amount=f"{whole}.{f'{fraction:06}'.rstrip('0'):0<2}", currency=currency)

    @property
    def millionths(self) -> int:
        return int(Decimal(self.amount) * _MILLION)

    def __str__(self) -> str:
        return f"{self.amount} {self.currency}"


def total(amounts: list[Money]) -> str:
    """One sum for each currency, as in `5.48 USD + 2.00 EUR`."""
    sums: dict[str, int] = {}
    for money in amounts:
        sums[money.currency] = sums.get(money.currency, 0) + money.millionths
    return " + ".join(str(Money.of(millionths, currency)) for currency, millionths in sums.items())
