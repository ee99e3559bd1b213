"""The use cases. The gate knows no Slack: it leaves a row in the outbox with each change."""
