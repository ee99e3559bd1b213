"""An operator's database of either engine, and the actions that are declared on it."""

import json
from contextlib import closing, contextmanager
from types import SimpleNamespace

from relaine_bot.built_in import parse_rulebook
from tests.support.databases import PostgresDatabase, SqliteDatabase

CONFIG = """
[workspace]
approvals_channel = "#approvals"

[[rules]]
action = "*"
approvers = ["@finance"]
expires_after = "1h"

[actions.credit]
database = "${SHOP}"
sql = "update customers set balance = balance + :amount where id = :customer returning balance"
params = { required = ["customer", "amount"] }
preview = { sql = "select name, plan from customers where id = :customer" }
result = { Balance = "balance" }
receipts = true
timeout = "20s"
"""
TOM = {"customer": 1, "amount": 5}


class Customers:
    def __init__(self, database):
        self.database, self.rows = database, database.rows
        self.is_postgres = bool(database.url)
        self.url = database.url or f"sqlite:///{database.path}"
        self.rows("CREATE TABLE customers (id integer PRIMARY KEY, name text, plan text, balance integer)")
        self.rows("INSERT INTO customers VALUES (1, 'Tom', 'free', 0), (2, 'Una', 'free', 0)")

    def column(self, name):
        return [row[name] for row in self.rows(f"SELECT {name} FROM customers ORDER BY id")]

    @contextmanager
    def held(self, change="UPDATE customers SET plan = plan"):
        """By another transaction, which commits at the end."""
        with closing(PostgresDatabase(self.url)) if self.is_postgres else self.database.connect() as other:
            run = other.rows if self.is_postgres else other.execute
            run("BEGIN")
            run(change)
            yield
            run("COMMIT")


@contextmanager
def customers_on_the_engine(request, folder):
    if request.config.option.postgres:
        with request.getfixturevalue("postgres").new_database() as database:
            yield Customers(database)
    else:
        yield Customers(SqliteDatabase(folder / "shop.db"))


def declared(folder, url, sql, *names, **keys):
    """The action `it`, as the file would give it. `keys` hold TOML."""
    lines = [
        '[actions.it]\ndatabase = "${SHOP}"',
        f"sql = {json.dumps(sql)}\nparams.required = {json.dumps(names)}",
        *(f"{key} = {value}" for key, value in keys.items()),
    ]
    return parse_rulebook("\n".join(lines), folder / "relaine.toml", {"SHOP": url}).action("it")


async def frozen(action, **params):
    """As much of a snapshot as a runner reads."""
    params = await action.normalise(params)
    return SimpleNamespace(
        installation="here",
        proposal_id="P-00000001",
        params=params,
        previewed=await action.preview(params),
        timeout_seconds=action.terms(params).timeout.total_seconds(),
    )


async def sent(action, **params):
    return await action.send(await frozen(action, **params))
