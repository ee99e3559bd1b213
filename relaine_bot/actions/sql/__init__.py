"""Actions and previews on the operator's own SQLite or PostgreSQL."""
