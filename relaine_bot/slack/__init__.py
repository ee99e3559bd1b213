"""Everything that knows Slack: listeners, views, delivery and the directory."""
