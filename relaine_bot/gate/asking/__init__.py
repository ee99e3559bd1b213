"""The ways in: words, forms, calls, edits, renewals and retries. `freezing` freezes them all."""
