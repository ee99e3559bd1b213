"""The use cases. Each asks the directory what it must, and then hands the ledger a few pure steps."""
