"""Limits on what people send, in characters unless named otherwise."""

REQUEST_MAX_LENGTH = 4000
TITLE_MAX_LENGTH = 200
# What one Slack input can hold, so that any description fits in a form.
DESCRIPTION_MAX_LENGTH = 3000
RATIONALE_MAX_LENGTH = 1000
REASON_MAX_LENGTH = 1000
FINDINGS_MAX_LENGTH = 2000
FINDINGS_PER_PROPOSAL = 20
CALLS_PER_BATCH = 50
QUESTION_MAX_LENGTH = 2000
CHOICE_MAX_LENGTH = 100
CHOICES_PER_QUESTION = 10
ANSWER_MAX_LENGTH = DESCRIPTION_MAX_LENGTH
# The highest number of a thing that a built-in action keeps.
NUMBER_MAX = 2**31 - 1
# What one Slack view can show in full, with room to spare.
SHOWN_MAX_BYTES = 150_000
