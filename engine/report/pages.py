"""Self-contained HTML pages. Jinja escapes every value, and images are embedded as data URLs."""

import base64
import io
import threading
import warnings
from pathlib import Path
from typing import Any

import jinja2
lazy from matplotlib.figure import Figure

from ..base.outputs import open_output

_JINJA_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_render_lock = threading.Lock()  # Matplotlib's font objects are shared between threads


def _to_data_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    with _render_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


_JINJA_ENVIRONMENT.filters["to_data_url"] = _to_data_url
_JINJA_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def write_page(template_name: str, output_path: Path, **context: Any) -> None:
    page = _JINJA_ENVIRONMENT.get_template(template_name).render(**context)
    with open_output(output_path) as file:
        file.write(page.encode(errors="replace"))
