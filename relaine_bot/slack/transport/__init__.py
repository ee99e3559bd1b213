"""How payloads arrive from Slack, and how calls go to it."""
