"""What CSST-AQP and its baselines have in common: their windows, scaling and stride."""

from dataclasses import dataclass, replace

import numpy as np

from helpers.data.variables import POLLUTANTS
from helpers.models.scaling import Scaler
from helpers.models.training import Network, Recipe
from helpers.models.windows import Examples, Windows

# The paper gives the rate, the decay, the batch and their number. Clipping, halving and the patience are assumed.
PUBLISHED = Recipe(rate=0.01, batch=256, epochs=2000, patience=6, weight_decay=5e-4, clip=1.0, halve_after=2)
BATCHES = 2000
WIND = ("wind_east", "wind_north")
WEATHER = ("temperature", "humidity", "wind_speed", *WIND)


@dataclass
class SlidingWindows(Network):
    """Learns from a window of `window` hours every `stride` hours. The recipe's batch counts site-windows."""

    name: str = ""
    window: int = 64
    stride: int = 4
    recipe: Recipe = PUBLISHED

    inputs = "64 hours of the site's pollutants, temperature, humidity and wind"
    steps = ("hour",)

    @staticmethod
    def variables(train: Examples) -> list[str]:
        """The targets, then those of the paper's variables that were measured in the training period."""
        known = [name for name in (*POLLUTANTS, *WEATHER) if name in train.variables()]
        return list(dict.fromkeys([*train.targets, *(name for name in known if train.history(name).count().any())]))

    def prepare(self, train: Examples) -> None:
        self.scale = Scaler(train, self.variables(train), "standard")

    def series(self, windows: Windows) -> np.ndarray:
        """The scaled variables, targets first, then the sine and cosine of the time: origin × site × hour × channel."""
        turn = 2 * np.pi / 24 * (windows.origins.hour.to_numpy()[:, None] + np.arange(1 - self.window, 1))
        clock = np.stack([np.sin(turn), np.cos(turn)], axis=-1)[:, None].repeat(len(windows.sites), axis=1)
        scaled = self.scale(windows.past(self.window, self.scale.variables))
        return np.concatenate([scaled, clock], axis=-1, dtype=np.float32)

    def reference(self, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        places = [self.scale.variables.index(name) for name in windows.targets]
        return self.scale.centre[places], self.scale.spread[places]

    def strided(self, examples: Examples) -> Examples:
        """The origins a whole number of strides from an issue hour."""
        hours = examples.origins.to_numpy().astype("datetime64[h]").astype(int)
        return examples[(hours - examples.question.issue_hour) % self.stride == 0]

    def fit(self, train: Examples, validation: Examples) -> None:
        train, sites = self.strided(train), len(train.sites)
        origins = max(1, self.recipe.batch // sites)
        batches = -(-min(len(train), max(1, self.budget.windows // sites)) // origins)
        batch = self.recipe.batch if self.per_site else origins
        self.recipe = replace(self.recipe, batch=batch, epochs=min(self.recipe.epochs, -(-BATCHES // batches)))
        super().fit(train, self.strided(validation).sample(self.budget.windows // (2 * sites)))
