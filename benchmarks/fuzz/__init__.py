"""Fuzzes what Relaine parses itself. docs/under-faults.md has the method."""
