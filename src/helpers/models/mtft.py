"""MTFT, the Meteo-Temporal Fusion Transformer: an encoder with an output for each of seven days. In TensorFlow."""

from dataclasses import dataclass
from typing import Any

from helpers.models.features import positions
from helpers.models.nai import HUBER, WEEK_FEATURES, DailyNetwork, Features
from helpers.models.tensorflow_engine import TensorFlowEngine, tensorflow
from helpers.models.training import Arrays, Recipe
from helpers.models.windows import Windows

WIDTH, HEADS, LAYERS = 64, 4, 2
FEED_FORWARD = 128  # assumed
RECIPE = Recipe(rate=3e-4, batch=32, epochs=200, patience=25, loss="huber", halve_after=8)


def mtft_net(days: int, features: int, leads: int, kernel: int) -> Any:
    """A projection, positions, two encoder layers, and a linear map from the last day to the leads."""
    keras = tensorflow().keras
    layers, small = keras.layers, keras.initializers.RandomNormal
    zeros = {"kernel_initializer": "zeros"}  # so it starts at the reference, and each feature must earn its weight
    penalised = zeros | {"kernel_regularizer": keras.regularizers.L2(1e-4)}

    def add_and_norm(states: Any, change: Any) -> Any:
        return layers.LayerNormalization()(states + layers.Dropout(0.3)(change))

    window = keras.Input((days, features))
    if kernel == 1:
        states = layers.Dense(WIDTH, **penalised)(window)
    else:
        states = layers.Conv1D(WIDTH, kernel, padding="causal", **penalised)(window)
    states += positions(days, WIDTH)[None]
    for layer in range(1, LAYERS + 1):
        asking = states[:, -1:] if layer == LAYERS else states  # only the last day of the last layer is ever read
        attention = layers.MultiHeadAttention(HEADS, WIDTH // HEADS, kernel_initializer=small(stddev=0.02))
        states = add_and_norm(asking, attention(asking, states))
        states = add_and_norm(states, layers.Dense(WIDTH, **zeros)(layers.Dense(FEED_FORWARD, "relu")(states)))
    # The loop reads outputs in units of Huber's threshold.
    return keras.Model(window, layers.Dense(leads, **penalised)(layers.Dropout(0.2)(states[:, 0])) / HUBER)


@dataclass
class Mtft(DailyNetwork):
    """One network. The paper's model is the mean of three seeds of each of the two variants."""

    name: str = "mtft"
    features: Features = WEEK_FEATURES
    kernel: int = 1  # above 1, a convolution over so many days replaces the projection
    recipe: Recipe = RECIPE

    window = 28

    def build(self, inputs: Arrays, windows: Windows) -> TensorFlowEngine:
        return TensorFlowEngine(mtft_net, (*inputs[0].shape[1:], windows.leads, self.kernel), self.recipe, self.seed)
