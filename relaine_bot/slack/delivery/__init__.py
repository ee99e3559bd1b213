"""Takes the letters in the outbox to Slack, and keeps every card true."""
