from relaine_bot.domain.showing.layout import (
    COLON,
    as_json,
    compared,
    grouped,
    named,
    needs_diff,
    on_a_line,
    one_by_one,
)
from relaine_bot.domain.showing.pieces import Box, Line, Part, Role, Run, is_bare

__all__ = [
    "COLON", "Box", "Line", "Part", "Role", "Run", "as_json", "compared", "grouped", "is_bare",
    "named", "needs_diff", "on_a_line", "one_by_one",
]  # fmt: skip
