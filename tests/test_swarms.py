import pickle
from functools import partial

import numpy as np
import optuna
import pytest

from helpers.models.swarms import ChameleonSampler, SnowSampler, Swarm, SwarmSampler, WhaleSampler

optuna.logging.set_verbosity(optuna.logging.ERROR)

SAMPLERS = [ChameleonSampler, WhaleSampler, SnowSampler]
every_sampler = pytest.mark.parametrize("kind", SAMPLERS)
FUNCTIONS = {
    "sphere": lambda z: (z**2).sum(),
    "rastrigin": lambda z: (z**2 + 10 - 10 * np.cos(2 * np.pi * z)).sum(),
    "valley": lambda z: (z.cumsum() ** 2).sum(),
}


def mixed(trial):
    rate = trial.suggest_float("rate", 1e-5, 1e-1, log=True)
    dropout = trial.suggest_float("dropout", 0.1, 0.7, step=0.2)
    decay = trial.suggest_float("decay", -1, 1)
    units = trial.suggest_int("units", 8, 512, log=True)
    batch = trial.suggest_int("batch", 16, 128, step=16)
    cell = trial.suggest_categorical("cell", ["gru", None, "lstm"])
    trial.suggest_int("layers", 2, 2)
    errors = [np.log10(rate) + 3, 3 * (dropout - 0.3), decay - 0.4, np.log2(units / 64) / 2, (batch - 96) / 48]
    return np.square(errors).sum() + (cell != "lstm")


def search(sampler, objective=mixed, trials=None, **options):
    study = optuna.create_study(sampler=sampler, **options)
    study.optimize(objective, n_trials=trials or sampler.budget, catch=ArithmeticError)
    return study


def params(study):
    return [trial.params for trial in study.trials]


def share_won(kind, function, agents, iterations, seeds):
    """How often the swarm's best beats that of as many uniform points, with the optimum shifted on every axis."""
    wins = []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        shift = rng.uniform(-3.5, 3.5, 4)

        def objective(trial, shift=shift):
            return function(np.array([trial.suggest_float(name, -5, 5) for name in "abcd"]) - shift)

        best = search(kind(agents, iterations, seed), objective).best_value
        uniform = rng.uniform(-5, 5, (10, agents * iterations, 4)) - shift
        wins.append(np.mean(best < np.apply_along_axis(function, 2, uniform).min(axis=1)))
    return np.mean(wins)


@pytest.mark.parametrize(
    ("kind", "function"),
    [*((ChameleonSampler, name) for name in FUNCTIONS), (WhaleSampler, "sphere"), (WhaleSampler, "rastrigin")],
)
def test_beats_random_sampling(kind, function):
    """Whales move along the diagonal, and lose to random sampling in a valley that lies across it."""
    assert share_won(kind, FUNCTIONS[function], agents=12, iterations=15, seeds=20) > 0.6


def test_chameleons_beat_random_sampling_more_often_than_not_on_a_small_budget():
    shares = [share_won(ChameleonSampler, f, agents=6, iterations=5, seeds=25) for f in FUNCTIONS.values()]
    assert np.mean(shares) > 0.55


@pytest.mark.parametrize("function", FUNCTIONS)
def test_two_populations_of_snow_beat_random_sampling(function):
    two = partial(SnowSampler, second="cd")
    assert share_won(two, FUNCTIONS[function], agents=12, iterations=12, seeds=10) > 0.6


def test_snow_starts_in_every_slice_of_every_axis():
    start = search(SnowSampler(8, 1)).trials_dataframe()
    assert sorted(start["params_batch"]) == list(range(16, 129, 16))
    assert sorted((start["params_decay"] + 1) * 4 // 1) == list(range(8))


def test_the_second_population_moves_only_its_own_parameters():
    one, two = (search(SnowSampler(6, 2, second=second)).trials_dataframe()[6:] for second in ([], ["decay"]))
    assert one["params_rate"].equals(two["params_rate"]) and not one["params_decay"].equals(two["params_decay"])


def flown(sampler, optimum):
    """The median best value on a sphere in [-100, 100]¹⁰, from 30 agents and 200 iterations."""
    found = []
    for seed in range(11):
        rng = np.random.default_rng(seed)
        x = rng.random((30, 10))
        swarm = Swarm(x, 0 * x, np.full(30, np.inf), x, np.full(30, np.inf))
        for iteration in range(1, 201):
            swarm = swarm.moved(x, 0 * x, ((200 * x - 100 - optimum) ** 2).sum(axis=1))
            x = sampler.move(swarm, iteration, rng)[0].clip(0, 1)
        found.append(swarm.own_best_losses.min())
    return np.median(found)


def test_snow_converges_far_from_the_centre():
    """The published equations of snow ablation give a median of 1e-9 here, and random points give 6,000."""
    assert flown(SnowSampler(30, 200), np.linspace(-70, 70, 10)) < 1e-6


@pytest.mark.parametrize(
    ("optimum", "least", "most"),
    [(np.zeros(10), 0, 1e-20), (np.full(10, 50), 1, 80), (np.linspace(-70, 70, 10), 50, 800)],
)
def test_whales_show_their_known_pull_towards_the_centre(optimum, least, most):
    """The published equations give medians of 2e-31, 9 and 200 on these spheres, and random points give 6,000."""
    assert least <= flown(WhaleSampler(30, 200), optimum) <= most


@every_sampler
def test_searches_every_kind_of_parameter(kind):
    study = search(kind(12, 12))
    for trial in study.trials:
        assert type(trial.params["units"]) is int and 8 <= trial.params["units"] <= 512
        assert trial.params["batch"] in range(16, 129, 16)
        assert round(trial.params["dropout"], 9) in (0.1, 0.3, 0.5, 0.7)
        assert 1e-5 <= trial.params["rate"] <= 1e-1
    values = [trial.value for trial in study.trials]
    assert np.median(values[-12:]) < np.median(values[:12]) / 2


@every_sampler
def test_the_start_is_uniform_on_each_parameter_scale(kind):
    start = search(kind(400, 1)).trials_dataframe()
    assert (start["params_rate"] < 1e-3).mean() == pytest.approx(0.5, abs=0.08)
    assert start["params_batch"].value_counts(normalize=True).to_numpy() == pytest.approx([1 / 8] * 8, abs=0.05)


@every_sampler
def test_the_seed_fixes_the_search(kind):
    assert params(search(kind(4, 4, seed=1))) == params(search(kind(4, 4, seed=1)))
    assert params(search(kind(4, 4, seed=1))) != params(search(kind(4, 4, seed=2)))


@every_sampler
def test_a_stored_study_resumes_exactly(kind, tmp_path):
    for trials in (1, 4, 3, 8):
        storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(tmp_path / "study")))
        study = search(kind(4, 4), trials=trials, storage=storage, study_name="search", load_if_exists=True)
    assert params(study) == params(search(kind(4, 4)))


@every_sampler
def test_a_sampler_remembers_nothing_of_another_study(kind):
    sampler = kind(4, 4)
    search(sampler, lambda trial: -mixed(trial), trials=6)
    assert params(search(pickle.loads(pickle.dumps(sampler)))) == params(search(kind(4, 4)))


@every_sampler
def test_an_iteration_can_be_evaluated_in_parallel(kind):
    study = optuna.create_study(sampler=kind(4, 4))
    for _ in range(4):
        trials = [study.ask() for _ in range(4)]
        for trial in reversed(trials):
            study.tell(trial, mixed(trial))
    assert params(study) == params(search(kind(4, 4)))


@every_sampler
def test_maximising_mirrors_minimising(kind):
    assert params(search(kind(4, 4), lambda trial: -mixed(trial), direction="maximize")) == params(search(kind(4, 4)))


@every_sampler
def test_failures_conditional_parameters_and_extra_trials_do_not_stop_it(kind):
    def objective(trial):
        if trial.number < 4 or trial.number == 9:
            raise ArithmeticError
        x = trial.suggest_float("x", -1, 1)
        if trial.number == 6:
            raise optuna.TrialPruned
        if trial.number == 11:
            return np.nan
        return x**2 + (trial.suggest_float("y", 0, 1) if x > 0 else 0)

    study = search(kind(4, 5), objective, trials=32)
    assert sum(trial.value is not None for trial in study.trials) == 32 - 7


def test_a_new_swarm_needs_only_a_move_and_follows_an_enqueued_trial():
    class Gather(SwarmSampler):
        def move(self, swarm, iteration, rng):
            return np.tile(swarm.best, (self.agents, 1)), swarm.velocities

    best = {"rate": 1e-3, "dropout": 0.3, "decay": 0.4, "units": 64, "batch": 96, "cell": "lstm", "layers": 2}
    study = optuna.create_study(sampler=Gather(3, 2))
    study.enqueue_trial(best)
    study.optimize(mixed, n_trials=6)
    assert params(study)[-1] == pytest.approx(best)


@every_sampler
def test_wrong_settings_are_refused(kind):
    for settings in ((1, 5), (5, 0), (5.5, 5), (5, 5, -1)):
        with pytest.raises(ValueError, match="whole number"):
            kind(*settings)
    with pytest.raises(ValueError, match="one objective"):
        search(kind(2, 2), lambda trial: (mixed(trial), 0), directions=["minimize"] * 2)
