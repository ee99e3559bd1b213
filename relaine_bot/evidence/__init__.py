"""Canonical bytes, keys, signed links and the audit chain. No database and no Slack."""
