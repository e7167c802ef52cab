"""Draws the `gpt2` comparison as bars, a panel for each measure."""

from disk_pieces import MEASURES

PANELS = {**MEASURES, "stall": "Stall of a background save"}
LABEL_WIDTH, PANEL_WIDTH, ROW_HEIGHT, TOP = 200, 190, 26, 62
COLOURS = {"tfckpt": "#0b6bcb", "ceiling": "#c9ced6"}


def text(x, y, content, style=""):
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{content}</text>'


def svg(bars):
    """Each bar is relative to tfckpt's time in the piece that measured it."""
    width, height = LABEL_WIDTH + PANEL_WIDTH * len(PANELS), TOP + ROW_HEIGHT * len(bars) + 8
    bold = 'font-weight="bold"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        f'width="{width}" font-family="sans-serif" font-size="12" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(10, 22, "GPT-2 with Adam, 1.49 GB: time relative to tfckpt (shorter is better)", bold),
    ]
    for row, name in enumerate(bars):
        style = 'text-anchor="end" ' + (bold if name == "tfckpt" else "")
        label = {"ceiling": "Ceiling (no format)", "TensorFlow": "TensorFlow, C++"}.get(name, name)
        parts.append(text(LABEL_WIDTH - 10, TOP + ROW_HEIGHT * row + 13, label, style))
    for column, (measure, title) in enumerate(PANELS.items()):
        left = LABEL_WIDTH + PANEL_WIDTH * column
        parts.append(text(left, TOP - 12, title, bold))
        ratios = [bar.get(measure) for bar in bars.values()]
        scale = (PANEL_WIDTH - 55) / max(filter(None, ratios), default=1)
        for row, (name, ratio) in enumerate(zip(bars, ratios, strict=True)):
            top = TOP + ROW_HEIGHT * row
            if ratio:
                colour = COLOURS.get(name, "#7d8590")
                size = f'width="{ratio * scale:.1f}" height="18"'
                parts.append(f'<rect x="{left}" y="{top}" {size} fill="{colour}"/>')
                parts.append(text(left + ratio * scale + 5, top + 13, f"{ratio:.1f}×"))
    return "\n".join([*parts, "</svg>\n"])
