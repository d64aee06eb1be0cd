"""PyTorch behind the training loop."""

from collections.abc import Callable

import numpy as np
import torch

from helpers.models.training import Arrays, Recipe, mean_loss


class TorchEngine:
    """A module and its optimiser. It trains on a GPU if there is one, and is back on the CPU once restored."""

    def __init__(self, make: Callable[[], torch.nn.Module], recipe: Recipe, seed: int) -> None:
        torch.manual_seed(seed)
        torch.set_num_threads(1)  # jobs run side by side, and a fixed count keeps sums in a fixed order
        torch.set_flush_denormal(True)  # gradients that fade along a long window are otherwise very slow to multiply
        torch.backends.cudnn.deterministic = True
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.module, self.recipe = make().to(self.device), recipe
        self.parameters = sum(parameter.numel() for parameter in self.module.parameters())
        adam = torch.optim.AdamW if recipe.decoupled_decay else torch.optim.Adam
        self._optimiser = adam(self.module.parameters(), recipe.rate, weight_decay=recipe.weight_decay, fused=True)

    def _forward(self, inputs: Arrays, training: bool) -> torch.Tensor:
        if self.module.training != training:
            self.module.train(training)
        return self.module(*(torch.from_numpy(part).to(self.device) for part in inputs))

    def loss(self, output: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        """What a step minimises. A paper that adds penalties overrides this."""
        return mean_loss((output - truth)[truth.isfinite()], self.recipe.loss)

    def step(self, inputs: Arrays, target: np.ndarray) -> float:
        truth = torch.from_numpy(target).to(self.device)
        output = self._forward(inputs, True).reshape(truth.shape)  # a reshape can fail, but never broadcasts
        loss = self.loss(output, truth)
        self._optimiser.zero_grad()
        loss.backward()
        if self.recipe.clip:
            torch.nn.utils.clip_grad_norm_(self.module.parameters(), self.recipe.clip, foreach=True)
        self._optimiser.step()
        return loss.item()

    def predict(self, inputs: Arrays) -> np.ndarray:
        with torch.no_grad():
            return self._forward(inputs, False).cpu().numpy()

    def weights(self) -> dict[str, torch.Tensor]:
        return {name: value.clone() for name, value in self.module.state_dict().items()}

    def restore(self, weights: dict[str, torch.Tensor]) -> None:
        self.module.load_state_dict(weights)
        self.device = "cpu"
        self.module.to(self.device).zero_grad()
        del self._optimiser

    def halve_rate(self) -> None:
        for group in self._optimiser.param_groups:
            group["lr"] /= 2
