"""What an operator or an auditor does with the whole record: export, verify, restore, rotate."""
