"""Fuzzes what Relaine parses itself. docs/performance.md has the method."""
