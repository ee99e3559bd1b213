"""Limits on what people send, in characters."""

REQUEST_MAX_LENGTH = 4000
TITLE_MAX_LENGTH = 200
# What one Slack input can hold, so that any description fits in a form.
DESCRIPTION_MAX_LENGTH = 3000
RATIONALE_MAX_LENGTH = 1000
