"""Swarm optimisers as Optuna samplers.

    sampler = ChameleonSampler(agents=6, iterations=5, seed=0)
    optuna.create_study(sampler=sampler).optimize(objective, n_trials=sampler.budget)

Trial k is agent k % agents in iteration k // agents. The swarm is rebuilt from the seed and the study's trials, so a
stored study resumes exactly. It flies in a unit cube with one axis per parameter; a new swarm only defines `move`.
"""

import zlib
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.search_space import intersection_search_space
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

Space = dict[str, BaseDistribution]
Outcome = tuple[dict[str, Any], float]  # a trial's parameters and loss


@dataclass(frozen=True)
class Swarm:
    """One row per agent. Lower losses are better, and a trial without a result has an infinite one."""

    positions: np.ndarray
    velocities: np.ndarray
    losses: np.ndarray
    own_best: np.ndarray
    own_best_losses: np.ndarray

    @property
    def best(self) -> np.ndarray:
        return self.own_best[self.own_best_losses.argmin()]

    def moved(self, positions: np.ndarray, velocities: np.ndarray, losses: np.ndarray) -> "Swarm":
        better = losses <= self.own_best_losses
        own_best = np.where(better[:, None], positions, self.own_best)
        return Swarm(positions, velocities, losses, own_best, np.minimum(losses, self.own_best_losses))


class SwarmSampler(BaseSampler):
    """`iterations` counts the first, which is uniformly random. Parameters that only some trials have stay random."""

    def __init__(self, agents: int, iterations: int, seed: int = 0) -> None:
        for name, value, least in (("agents", agents, 2), ("iterations", iterations, 1), ("seed", seed, 0)):
            if not isinstance(value, int | np.integer) or value < least:
                raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
        self.agents, self.iterations, self.seed = agents, iterations, seed
        self._latest: tuple[Space, list[Outcome], Swarm] | None = None  # only saves replaying from the start

    @property
    def budget(self) -> int:
        """The number of trials that the swarm's schedule is made for."""
        return self.agents * self.iterations

    @abstractmethod
    def move(self, swarm: Swarm, iteration: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The next positions and velocities. `iteration` counts from 1, and positions are clipped afterwards."""

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Space:
        if len(study.directions) > 1:
            raise ValueError("a swarm searches for one objective")
        space = intersection_search_space(self._earlier_iterations(study, trial))
        return {name: distribution for name, distribution in space.items() if not distribution.single()}

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Space) -> dict[str, Any]:
        if not search_space:
            return {}
        sign = -1 if study.direction == StudyDirection.MAXIMIZE else 1
        history = [(earlier.params, _loss(earlier, sign)) for earlier in self._earlier_iterations(study, trial)]
        iteration, agent = divmod(trial.number, self.agents)
        positions, _ = self._plan(self._replay(search_space, history), iteration)
        return {name: _decode(search_space[name], unit) for name, unit in zip(search_space, positions[agent])}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return _decode(param_distribution, self._draw(trial.number, param_name))

    def _earlier_iterations(self, study: Study, trial: FrozenTrial) -> list[FrozenTrial]:
        return study.get_trials(deepcopy=False)[: trial.number - trial.number % self.agents]

    def _draw(self, number: int, name: str) -> float:
        return np.random.default_rng([self.seed, 0, number, zlib.crc32(name.encode())]).random()

    def _plan(self, swarm: Swarm, iteration: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, iteration])
        positions, velocities = self.move(swarm, min(iteration, self.iterations), rng)
        return positions.clip(0, 1), velocities

    def _replay(self, space: Space, history: list[Outcome]) -> Swarm:
        latest = self._latest
        if latest and latest[0] == space and latest[1] == history[: len(latest[1])]:
            done, swarm = len(latest[1]), latest[2]
        else:
            start = np.array([[self._draw(agent, name) for name in space] for agent in range(self.agents)])
            positions, losses = _observe(space, start, history[: self.agents])
            done, swarm = self.agents, Swarm(positions, np.zeros_like(positions), losses, positions, losses)
        for number in range(done, len(history), self.agents):
            planned, velocities = self._plan(swarm, number // self.agents)
            positions, losses = _observe(space, planned, history[number : number + self.agents])
            swarm = swarm.moved(positions, velocities, losses)
        self._latest = space, history, swarm
        return swarm


class ChameleonSampler(SwarmSampler):
    """The Chameleon Swarm Algorithm (Braik 2021), with the constants of the author's first program.

    As in that program, the eyes do not turn. Velocities start at zero, and the tongue's acceleration uses t + 1 for t,
    which would otherwise divide by zero.
    """

    def move(self, swarm: Swarm, iteration: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        x, own, best, progress = swarm.positions, swarm.own_best, swarm.best, iteration / self.iterations
        r = rng.random((6, *x.shape))
        hunt = 0.25 * r[0] * (own - best) + 1.5 * r[1] * (best - x)
        jump = np.exp(-((3.5 * progress) ** 3)) * (2 * r[2] - 1)
        x = x + np.where(r[3] < 0.1, jump, hunt)

        inertia = (1 - progress) ** np.sqrt(progress)
        velocities = inertia * swarm.velocities + 1.75 * r[4] * (best - x) + 1.75 * r[5] * (own - x)
        acceleration = 2590 * (1 - 1 / (iteration + 1))
        return x + (velocities**2 - swarm.velocities**2) / (2 * acceleration), velocities


class WhaleSampler(SwarmSampler):
    """The Whale Optimization Algorithm (Mirjalili and Lewis 2016), with the draws of the author's program.

    Its steps vanish only at the origin, which draws the pod there. The origin is put at the centre of the space, as in
    the method's own benchmarks, so that it favours neither end of a parameter's range.
    """

    def move(self, swarm: Swarm, iteration: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        x, best, progress = swarm.positions - 0.5, swarm.best - 0.5, iteration / self.iterations
        r = rng.random((4, self.agents, 1))
        stride, turn = 2 * (1 - progress) * (2 * r[0] - 1), 1 - (2 + progress) * r[1]
        strangers = np.take_along_axis(x, rng.integers(self.agents, size=x.shape), axis=0)
        prey = np.where(abs(stride) < 1, best, strangers)
        encircled = prey - stride * abs(2 * r[2] * prey - x)
        spiralled = best + abs(best - x) * np.exp(turn) * np.cos(2 * np.pi * turn)
        return np.where(r[3] < 0.5, encircled, spiralled) + 0.5, swarm.velocities


class SnowSampler(SwarmSampler):
    """APO-SO, the optimiser of the `csst` paper: a **reconstruction**, since the paper gives none of its equations.

    The moves are the Snow Ablation Optimizer's (Deng and Liu 2023). The start is spread evenly along every axis, and
    some agents outside the elite oscillate about their line to the best point. The parameters named in `second` are a
    population of their own, which draws its explorers and its elite's members apart from the other parameters' and is
    scored with them. As for the whales, the origin that the snow melts towards is the centre of the space.
    """

    def __init__(self, agents: int, iterations: int, seed: int = 0, second: Collection[str] = ()) -> None:
        super().__init__(agents, iterations, seed)
        self.second, self._in_second = frozenset(second), np.zeros(1, int)

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Space) -> dict[str, Any]:
        self._in_second = np.array([name in self.second for name in search_space], int)
        return super().sample_relative(study, trial, search_space)

    def _draw(self, number: int, name: str) -> float:
        """A Latin hypercube: the agents of an iteration each get a slice of the axis."""
        iteration, agent = divmod(number, self.agents)
        slices = np.random.default_rng([self.seed, 1, iteration, zlib.crc32(name.encode())]).permutation(self.agents)
        return (slices[agent] + super()._draw(number, name)) / self.agents

    def move(self, swarm: Swarm, iteration: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        x, best, progress = swarm.positions - 0.5, swarm.best - 0.5, iteration / self.iterations
        order = swarm.losses.argsort(kind="stable")
        ranked = x[order]
        elite = np.array([best, ranked[1], ranked[min(2, self.agents - 1)], ranked[: self.agents // 2].mean(axis=0)])
        melt = (0.35 + 0.25 * np.expm1(progress) / (np.e - 1)) * np.exp(-progress)
        moved = []
        for _population in range(2):
            explores = rng.permutation(self.agents)[:, None] < self.agents // 2 + iteration - 1
            pull, mutates = rng.random((2, self.agents, 1))
            pull = np.where(explores, pull, 2 * pull - 1)
            step = rng.standard_normal(x.shape) * (pull * (best - x) + (1 - pull) * (x.mean(axis=0) - x))
            new = np.where(explores, elite[rng.integers(len(elite), size=self.agents)], melt * best) + step
            swings = (mutates < 0.15) & (order.argsort()[:, None] >= 3)
            moved.append(new + swings * 0.2 * np.sin(2 * np.pi * iteration / 5) * (best - new))
        return np.where(self._in_second, moved[1], moved[0]) + 0.5, swarm.velocities


def _loss(trial: FrozenTrial, sign: int) -> float:
    return sign * trial.value if trial.state == TrialState.COMPLETE and trial.value is not None else np.inf


def _observe(space: Space, planned: np.ndarray, outcomes: list[Outcome]) -> tuple[np.ndarray, np.ndarray]:
    """Where the agents went and their losses. An enqueued trial is not where the plan put it."""
    positions = planned.copy()
    for position, (params, _) in zip(positions, outcomes):
        for axis, (name, distribution) in enumerate(space.items()):
            if name in params and params[name] != _decode(distribution, position[axis]):
                position[axis] = _encode(distribution, params[name])
    return positions, np.array([loss for _, loss in outcomes])


def _axis(distribution: FloatDistribution | IntDistribution) -> np.ndarray:
    """The ends of a parameter's axis. Half a step past each end gives the end values their fair share."""
    ends = np.array([distribution.low, distribution.high]) + np.array([-0.5, 0.5]) * (distribution.step or 0)
    return np.log(ends) if distribution.log else ends


def _decode(distribution: Any, unit: float) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[min(int(unit * len(distribution.choices)), len(distribution.choices) - 1)]
    low, high = _axis(distribution)
    value = low + unit * (high - low)
    value = np.exp(value) if distribution.log else value
    if distribution.step:
        value = distribution.low + round((value - distribution.low) / distribution.step) * distribution.step
    return distribution.to_external_repr(float(min(max(value, distribution.low), distribution.high)))


def _encode(distribution: Any, value: Any) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return (distribution.to_internal_repr(value) + 0.5) / len(distribution.choices)
    return float(np.interp(np.log(value) if distribution.log else value, _axis(distribution), [0, 1]))
