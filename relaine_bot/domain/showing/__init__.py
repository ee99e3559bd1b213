from relaine_bot.domain.showing.layout import (
    COLON,
    as_json,
    compared,
    grouped,
    laid_out,
    named,
    needs_diff,
    on_a_line,
)
from relaine_bot.domain.showing.pieces import Box, Line, Part, Role, Run, is_bare

__all__ = [
    "COLON", "Box", "Line", "Part", "Role", "Run", "as_json", "compared", "grouped", "is_bare", "laid_out",
    "named", "needs_diff", "on_a_line",
]  # fmt: skip
