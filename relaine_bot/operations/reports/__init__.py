"""The forms of an export and of a report. Only JSON Lines is evidence: the others are for reading."""
