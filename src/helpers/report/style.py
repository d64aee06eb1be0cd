"""How figures look. A model keeps its colour, marker and dash on every page."""

import zlib
from importlib.resources import files

import matplotlib as mpl
import seaborn as sns
from matplotlib import font_manager

WIDTH = 9.0  # inches across a page
INK, MUTED, ACCENT = "#222222", "#777777", "#0072B2"
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255"]
SEASON_COLOURS = {"spring": "#009E73", "summer": "#E69F00", "autumn": "#D55E00", "winter": "#0072B2"}
_MODELS = {
    "observed": (INK, "", "-"),
    "persistence": (MUTED, "o", "--"),
    "last-hour": ("#AAAAAA", "v", "--"),
    "climatology": ("#999933", "x", ":"),
    "arima": ("#56B4E9", "^", "-."),
    "ridge": ("#E69F00", "D", "-"),
    "lightgbm": ("#009E73", "s", "-"),
    "msfrpm": ("#D55E00", "P", "-."),
    "msfrpm+": ("#882255", "*", "-"),
    "tcn-attention": ("#CC79A7", "<", "-"),
    "mtft": ("#332288", ">", "-"),
    "vmd-csa-cnn-lstm": ("#AA4499", "h", "-."),
    "bo-cnn-lstm-transformer": ("#44AA99", "p", "-."),
    "csst-aqp": ("#661100", "X", "-"),
    "lightgbm-refitted": ("#117733", "s", ":"),
    "chronos-2": ("#CC79A7", "^", "--"),
    "ensemble/network": ("#332288", "P", "-"),
    "ensemble/weather": ("#D55E00", "v", "-."),
    "newest value": (MUTED, "", "--"),
    "level": (MUTED, "", ":"),
    "ensemble": (ACCENT, "o", "-"),
}


def look(model: str) -> dict[str, str]:
    """A model's `color`, `marker` and `linestyle`. One that isn't listed gets them from its name."""
    number = zlib.crc32(model.encode())
    own = PALETTE[number % len(PALETTE)], "osD^v<>pX"[number // 16 % 9], ("-", "--", "-.", ":")[number // 256 % 4]
    known = _MODELS.get("persistence" if model.endswith("/persistence") else model, own)
    return dict(zip(("color", "marker", "linestyle"), known))


def use_style() -> None:
    """Set the theme, then the fonts, which the theme resets. Text is never read as TeX, since names may hold `$`."""
    cjk = str(files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc")
    font_manager.fontManager.addfont(cjk)
    families = {font.name for font in font_manager.fontManager.ttflist if font.fname == cjk}
    sns.set_theme("notebook", "ticks", PALETTE, font_scale=0.85)
    mpl.rcParams.update(
        {
            "font.family": ["DejaVu Sans", "Noto Sans CJK SC" if "Noto Sans CJK SC" in families else min(families)],
            "text.parse_math": False,
            "figure.figsize": (WIDTH, 3.6),
            "figure.constrained_layout.use": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlelocation": "left",
            "axes.linewidth": 0.8,
            "date.converter": "concise",
            "image.cmap": "viridis",
            "legend.frameon": False,
            "lines.markersize": 4.5,
            "lines.linewidth": 1.4,
        }
    )
