"""One bar for each contender in each case, with a whisker from its least to its greatest sample."""

from html import escape

from results import Work, contenders, figure

WIDTH, LEFT, RIGHT, LINE = 760, 250, 90, 17
OURS, OTHERS = "#0b6fa4", "#a0a7ad"


def svg(title: str, work: Work) -> str:
    parts = [f'<text x="10" y="22" font-size="15" font-weight="bold">{escape(title)}</text>',
             '<text x="10" y="39" fill="#555">Shorter is better. Each case has its own scale.</text>']
    y = 45
    for case, row in work.items():
        y += LINE + 6
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{escape(case)}</text>')
        scale = (WIDTH - LEFT - RIGHT) / (max(max(cell.values) for cell in row.values()) or 1)
        for who in (name for name in contenders(work) if name in row):
            y += LINE
            cell = row[who]
            least, median, most = (
                LEFT + max(0.0, value * scale) for value in (min(cell.values), cell.median, max(cell.values))
            )
            colour = OURS if who.startswith("vgsafe") else OTHERS
            parts += [
                f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(who)}</text>',
                f'<rect x="{LEFT}" y="{y - 11}" width="{median - LEFT:.1f}" height="13" fill="{colour}"/>',
                f'<path d="M{least:.1f} {y - 4.5}H{most:.1f}" stroke="#222"/>',
                f'<text x="{most + 5:.1f}" y="{y}">{figure(cell.median)} {escape(cell.unit)}</text>',
            ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 14}" '
        'font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts) + "\n</svg>\n"
    )
