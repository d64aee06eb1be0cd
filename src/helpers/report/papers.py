"""The five papers, as the summary pages introduce and cite them."""

import re
from dataclasses import dataclass

from helpers.data.project import DATA

REFERENCES = DATA / "references.bib"


@dataclass(frozen=True)
class Paper:
    method: str
    models: tuple[str, ...]
    idea: str
    data: str  # the authors'
    looks_ahead: str


PAPERS = {
    "nai": Paper(
        "TCN-Attention and MTFT",
        ("tcn-attention", "mtft"),
        "Dilated convolutions for the next day, and a Transformer for the next week. Both predict a change from the "
        "last value.",
        "daily negative air ions at 31 stations in Jiangsu",
        "fills gaps from both sides",
    ),
    "csst": Paper(
        "CSST-AQP",
        ("csst-aqp",),
        "A graph of the sites feeds two branches: one reads each window as an image, the other as a sequence.",
        "six pollutants at 184 stations in Guangzhou and Shaoguan",
        "removes outliers over the whole record, and splits overlapping windows at random (the paper states no split)",
    ),
    "vmd": Paper(
        "VMD-CSA-CNN-LSTM",
        ("vmd-csa-cnn-lstm",),
        "The series is split into nine modes, which a CNN and an LSTM read. A swarm search tunes them.",
        "the daily AQI of nine Chinese cities",
        "cleans and decomposes the whole series before splitting it",
    ),
    "msfrpm": Paper(
        "MSFRPM",
        ("msfrpm",),
        "One network forecasts all cities at once, from each one's past, its other variables and a pyramid of "
        "convolutions over the rest.",
        "hourly PM₂.₅ in 16 cities of Chengdu-Chongqing",
        "fills gaps from both sides, and tests on random folds",
    ),
    "boclt": Paper(
        "BO-CNN-LSTM-Transformer",
        ("bo-cnn-lstm-transformer",),
        "A CNN, LSTMs and a Transformer read a week of pollutants and of local Moran's I. Bayesian search tunes them.",
        "six daily pollutants at 104 stations in Sichuan",
        "removes outliers and fills gaps over the whole record, test values included",
    ),
}


def citations() -> dict[str, dict[str, str]]:
    """The fields of each entry of references.bib, as plain text."""
    entries = re.findall(r"^@\w+\{(.+?),(.*?)^\}", REFERENCES.read_text("utf-8"), re.M | re.S)
    return {
        key: {
            name: re.sub(r"[{}\\]", "", value).replace("---", "—").replace("--", "–")
            for name, value in re.findall(r"(\w+) = \{((?:[^{}]|\{[^{}]*\})*)\}", fields)
        }
        for key, fields in entries
    }
