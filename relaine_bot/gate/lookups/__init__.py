"""Questions about the record. They change nothing."""
