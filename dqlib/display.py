"""How verdicts and figures are worded for people, and a table for notebooks."""

import re
from collections.abc import Iterable, Sequence
from html import escape

# Weightiest first. The colours can be read on a light and on a dark page.
STATUSES = {"FAIL": "#e5484d", "ERROR": "#e5484d", "WARN": "#b7791f", "SKIP": "#808893", "PASS": "#2b9360"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Names and values cannot steer the terminal, nor break XML."""
    return _CONTROL.sub(lambda character: character[0].encode("unicode_escape").decode(), text)


def status(outcome: str, severity: str = "error") -> str:
    if outcome in ("FAIL", "ERROR") and severity == "warning":
        return "WARN"
    return "SKIP" if outcome == "SKIPPED" else str(outcome)


def percent(share: float, digits: int = 1) -> str:
    """Only all shows as 100%, and only none as 0%."""
    if share in (0, 1):
        return f"{share:.0%}"
    step = 10 ** -(digits + 2)
    return f"<{step:.{digits}%}" if share < step else f"{min(share, 1 - step):.{digits}%}"


def score(share: float | None) -> str:
    """Only a perfect score shows as 100%."""
    return "no score" if share is None else f"score {share if share == 1 else min(share, 0.9999):.2%}"


def some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(texts: Sequence[str], most: int = 5) -> str:
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if texts[most:] else "")


def some_names(names: Iterable[str]) -> str:
    return listed([f'"{name}"' for name in names])


def figure(value: float) -> str:
    if value == 0 or 1e-4 <= abs(value) < 1e16:
        digits = 2 if abs(value) >= 10 else 4 if abs(value) >= 0.01 else 6
        separator = "," if abs(value) >= 10_000 else ""  # a year has none
        text = f"{value:{separator}.{digits}f}".rstrip("0").rstrip(".")
        return repr(value) if text == "1" and value < 1 else text  # not quite all is not all
    return f"{value:.4g}"


def html_table(
    caption: str, head: Sequence[str], rows: Iterable[Sequence[str]], notes: Iterable[str] = (), *, judged: bool = False
) -> str:
    """Every cell stays text. The rows of a `judged` table begin with a status."""

    def cell(text: str, tag: str = "td", style: str = "") -> str:
        return f'<{tag} style="text-align:left;vertical-align:top;white-space:pre-wrap;{style}">{escape(text)}</{tag}>'

    def line(first: str, *others: str) -> str:
        style = f"font-weight:bold;color:{STATUSES[first]}" if judged else ""
        return f"<tr>{cell(first, style=style)}{''.join(map(cell, others))}</tr>"

    return (
        # The classes keep MathJax from reading the $ of a pattern as a formula.
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(caption)}</b></p>'
        + "".join(f"<p>{escape(note)}</p>" for note in notes)
        + f"<table><thead><tr>{''.join(cell(name, 'th') for name in head)}</tr></thead>"
        + f"<tbody>{''.join(line(*row) for row in rows)}</tbody></table></div>"
    )
