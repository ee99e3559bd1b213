"""The three forms of an export. Only JSON Lines is evidence: the other two are for reading it."""
