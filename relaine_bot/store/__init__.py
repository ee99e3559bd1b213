"""Tables, migrations and transactions. All of Relaine's SQL is in this package."""
