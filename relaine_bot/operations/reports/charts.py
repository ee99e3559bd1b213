"""Charts as inline SVG. Shapes are placed in percent and words are HTML, so both stay legible at any width.

Series differ by fill, solid, hatched or hollow, and never by colour alone.
"""

from collections.abc import Iterable, Sequence

from relaine_bot.operations.reports.markup import Content, Markup, tag

_FILLS = ("solid", "hatched", "hollow")

# Once on a page.
PATTERNS = Markup(
    '<svg class="patterns" aria-hidden="true"><pattern id="hatch" width="4" height="4" '
    'patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
    '<rect width="1.5" height="4"/></pattern></svg>'
)


def legend(*names: str) -> Markup:
    keys = zip(_FILLS, names, strict=False)
    return tag(
        "p.legend", (tag("span", _drawing("key", _box(fill, 0, 0, 1, 1)), name) for fill, name in keys)
    )


def bars(lines: Iterable[tuple[Content, Sequence[float], Content]], full: float) -> Markup:
    """Each line is a label, the parts of its bar, and its figure in words."""
    return tag(
        "table.bars",
        (
            tag("tr", tag("th", label, scope="row"), tag("td", bar(parts, full)), tag("td", figure))
            for label, parts, figure in lines
        ),
    )


def bar(parts: Sequence[float], full: float, *, is_framed: bool = False) -> Markup:
    boxes = (_box(fill, start, 0, size, 1) for fill, start, size in _stacked(parts, full))
    return _drawing("bar", _box("hollow", 0, 0, 1, 1) if is_framed else None, boxes)


def columns(series: Sequence[tuple[str, Sequence[int]]], described: str) -> Markup:
    """Each column is a label and its parts."""
    full, width = max(sum(parts) for _, parts in series), 1 / len(series)
    drawn = (
        tag(
            "g",
            tag("title", f"{label}: {sum(parts):,}"),
            (
                _box(fill, (place + 0.15) * width, 1 - start - size, 0.7 * width, size)
                for fill, start, size in _stacked(parts, full)
            ),
        )
        for place, (label, parts) in enumerate(series)
    )
    count = min(len(series), 5)
    places = (round(step * (len(series) - 1) / max(count - 1, 1)) for step in range(count))
    ticks = (
        tag("text", series[place][0], x=f"{(place + 0.5) * width:.2%}", y="100%", dy="15") for place in places
    )
    top = tag("line", x1="0", x2="100%"), tag("text.top", f"{full:,}", dx="-5", dy="4")
    return tag("div.plot", tag("svg", top, drawn, ticks, role="img", **{"aria-label": described}))


def _stacked(parts: Sequence[float], full: float) -> Iterable[tuple[str, float, float]]:
    start = 0.0
    for fill, part in zip(_FILLS, parts, strict=False):
        if part:
            size = min(part / full, 1) if full else 1
            yield fill, start, size
            start += size


def _drawing(kind: str, *shapes: Content) -> Markup:
    return tag(f"svg.{kind}", shapes, **{"aria-hidden": "true"})


def _box(fill: str, x: float, y: float, width: float, height: float) -> Markup:
    return tag(f"rect.{fill}", x=f"{x:.2%}", y=f"{y:.2%}", width=f"{width:.2%}", height=f"{height:.2%}")
