"""Results as text, and as a chart."""

import html
from collections.abc import Sequence

from measure import Result, Verdict

OURS, PEER, LIMIT = "#1f6feb", "#8c959f", "#2da44e"
LIMITS = ("system calls", "cp", "memcpy")
PEERS = ("TensorFlow", "safetensors", "TensorStore", "NumPy")
EARLIER = ", earlier"  # Ends the name of a contender from an earlier build.


def milliseconds(seconds: float) -> str:
    value = seconds * 1000
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def describe(verdict: Verdict) -> str:
    who, kind, bound, other = verdict.target
    value = verdict.value
    return {
        "faster": f"{who} is {value:,.2f}x as fast as {other} (at least {bound:,g})",
        "within": f"{who} takes {value:,.2f}x the time of {other} (at most {bound:g})",
        "peak": f"{who} peaks at {value:.1f} MiB (at most {bound:g})",
        "reads": f"{who} reads {value:.2f} MiB (at most {bound:g})",
        "writes": f"{who} writes {value:.2f} MiB (at most {bound:.2f})",
    }[kind]


def table(result: Result) -> str:
    lines = [result.title]
    for name, seconds in result.seconds.items():
        fastest, slowest = min(result.samples[name]), max(result.samples[name])
        spread = f"{milliseconds(fastest)} to {milliseconds(slowest)}"
        lines.append(f"  {name:<26}{milliseconds(seconds):>10}   ({spread})")
    lines += [f"  {'ok  ' if v.met else 'MISS'}  {describe(v)}" for v in result.verdicts]
    return "\n".join(lines) + "\n"


def chart(results: Sequence[Result]) -> str:
    """Return an SVG of the cases that must beat a peer, each with bars to its own scale."""
    width, left, longest, step = 720, 160, 460, 18
    y, shapes = 0, []
    for result in results:
        rivals = [v.target.other for v in result.verdicts if v.target.kind == "faster"]
        if not rivals:
            continue
        y += step + 10
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{html.escape(result.title)}</text>')
        shown = {name: s for name, s in result.seconds.items() if not name.endswith(EARLIER)}
        for name, seconds in sorted(shown.items(), key=lambda item: item[1]):
            y += step
            length = max(1, round(longest * seconds / max(shown.values())))
            is_peer = name in (*PEERS, *rivals)
            colour = PEER if is_peer else LIMIT if name.startswith(LIMITS) else OURS
            shapes += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{html.escape(name)}</text>',
                f'<rect x="{left}" y="{y - 11}" width="{length}" height="13" fill="{colour}"/>',
                f'<text x="{left + length + 6}" y="{y}">{milliseconds(seconds)}</text>',
            ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y + step}"'
            ' font-family="sans-serif" font-size="12" fill="#1f2328">',
            "<title>Median times; shorter is better</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
