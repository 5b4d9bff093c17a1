"""The parts of a page with no scripts or links. Text is HTML already."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gaitd.analysis.report.charts import STYLE

POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def document(title: str, body: Iterable[str]) -> str:
    style = STYLE + Path(__file__).with_name("style.css").read_text()
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{style}</style><body>\n" + "\n".join(body) + "\n</html>\n"
    )


def tiles(values: Mapping[str, str]) -> str:
    return '<div class="tiles">' + "".join(f"<div><b>{v}</b>{name}</div>" for name, v in values.items()) + "</div>"


def section(title: str, note: str, charts: Sequence[str], after: str = "") -> str:
    drawings = f'<div class="charts">{"".join(charts)}</div>' if any(charts) else ""
    return f"<section><h2>{title}</h2>{note and f'<p>{note}</p>'}{drawings}{after}</section>"


def table(kind: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    top = "".join(f"<th>{heading}</th>" for heading in headings)
    return f'<div class="scrolls"><table class="{kind}"><tr>{top}</tr>{lines}</table></div>'
