# SPDX-License-Identifier: MIT
"""Draws what `tmux capture-pane -e` printed as an SVG picture. Every character takes one cell."""
import dataclasses
import html
import re
from collections.abc import Iterator

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 10
FOREGROUND, BACKGROUND = "#d8d8d8", "#16181d"
SEQUENCE = re.compile(r"\033\[([\d;]*)m")


@dataclasses.dataclass(frozen=True)
class Style:
    foreground: str = FOREGROUND
    background: str = BACKGROUND
    bold: bool = False
    dim: bool = False


def colour(number: int) -> str:
    """One of xterm's 256 colours. tracetop uses none of the first 16 where it has that many."""
    if number >= 232:
        return "#" + f"{8 + 10 * (number - 232):02x}" * 3
    levels = ((number - 16) // 36, (number - 16) // 6 % 6, (number - 16) % 6)
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


def apply(style: Style, parameters: str) -> Style:
    codes = (int(code or 0) for code in parameters.split(";"))
    for code in codes:
        if code == 0:
            style = Style()
        elif code in (1, 2):
            style = dataclasses.replace(style, bold=code == 1, dim=code == 2)
        elif code in (38, 39):
            chosen = code == 38 and next(codes) == 5
            style = dataclasses.replace(style, foreground=colour(next(codes)) if chosen else FOREGROUND)
        elif code in (48, 49):
            chosen = code == 48 and next(codes) == 5
            style = dataclasses.replace(style, background=colour(next(codes)) if chosen else BACKGROUND)
    return style


def runs(lines: list[str]) -> Iterator[tuple[int, int, str, Style]]:
    """The row, column, text and style of each piece that has one style. A style outlasts its line."""
    style = Style()
    for row, line in enumerate(lines):
        column = 0
        for index, piece in enumerate(SEQUENCE.split(line)):
            if index % 2:
                style = apply(style, piece)
            elif piece:
                yield row, column, piece, style
                column += len(piece)


def svg(lines: list[str], columns: int) -> str:
    width, height = columns * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15" xml:space="preserve">',
             "<style>text { white-space: pre }</style>",
             f'<rect width="{width}" height="{height}" rx="6" fill="{BACKGROUND}"/>']
    for row, column, text, style in runs(lines):
        x, y, length = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT, len(text) * CELL_WIDTH
        if style.background != BACKGROUND:
            parts.append(f'<rect x="{x}" y="{y}" width="{length}" height="{CELL_HEIGHT}" '
                         f'fill="{style.background}"/>')
        if text.strip():
            look = ' font-weight="bold"' if style.bold else ' opacity="0.6"' if style.dim else ""
            parts.append(f'<text x="{x}" y="{y + CELL_HEIGHT - 5}" textLength="{length}" '
                         f'fill="{style.foreground}"{look}>{html.escape(text)}</text>')
    return "\n".join([*parts, "</svg>\n"])
