"""Draws ratios as an SVG bar chart."""

from html import escape

from report import Row

WIDTH, LABELS, STEP, TOP = 820, 330, 24, 64


def draw(rows: list[Row], caption: str) -> str:
    longest = max(1.1, *(row.ratios()[2] for row in rows))
    bottom = TOP + STEP * len(rows)

    def x(ratio: float) -> float:
        return round(LABELS + (WIDTH - LABELS - 50) * ratio / longest, 1)

    shapes = ['<rect width="100%" height="100%" fill="#fff"/>',
              '<text x="16" y="26" font-size="16" font-weight="bold">CPU time of xfuture, as a share of its peer\'s '
              '(shorter is better)</text>',
              f'<path d="M{x(1)} {TOP - 6}V{bottom}" stroke="#999" stroke-dasharray="4 3"/>',
              f'<text x="{x(1)}" y="{TOP - 12}" text-anchor="middle" fill="#666">the peer</text>']
    for index, row in enumerate(rows):
        low, middle, high = row.ratios()
        y = TOP + STEP * index
        shapes += [
            f'<text x="{LABELS - 8}" y="{y + 14}" text-anchor="end">{escape(row.case)}, '
            f'<tspan fill="#666">beside {escape(row.second_name)}</tspan></text>',
            f'<path d="M{x(0)} {y + 10}H{x(middle)}" stroke="{"#2b7bba" if middle <= 1 else "#d9822b"}" '
            'stroke-width="16"/>',
            f'<path d="M{x(low)} {y + 10}H{x(high)}" stroke="#222" stroke-width="2"/>',
            f'<text x="{x(high) + 6}" y="{y + 14}">{middle:.2f}</text>']
    shapes.append(f'<text x="16" y="{bottom + 22}" font-size="11" fill="#666">{escape(caption)}</text>')
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 36}" width="{WIDTH}" '
                      'font-family="sans-serif" font-size="13" fill="#222">', *shapes, "</svg>\n"])
