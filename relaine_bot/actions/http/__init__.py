"""Actions and previews that are one HTTP request."""
