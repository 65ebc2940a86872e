"""Learning from a signal: sample by sample or, if it is fast and that validates well, through a spectrum."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.learn.base.examples import Examples
from lutsmith.learn.base.progress import Progress
from lutsmith.learn.sliding.budget import Limits, SlidingBudget
from lutsmith.learn.sliding.trainer import Settings, SlidingTrainer
from lutsmith.learn.spectral.budget import SpectralBudget
from lutsmith.learn.spectral.fitting import fit_spectral, spectral_budget
from lutsmith.model import Array, Network, SoundFrontend
from lutsmith.runtime.windows import FAST_RATE, is_rough

_SURVEY_ROWS = 256
_SHORTEST_WINDOWS = (256, 1024)  # that are offered a spectrum, if the rate is fast and if it is unknown
_MOST_ROWS, _MOST_SAMPLES, _FEWEST_ROWS = 1500, 1 << 22, 200
_HELD_SHARE, _QUICK_EFFORT, _NEGLIGIBLE = 0.3, 0.3, 0.01


@dataclass(frozen=True)
class SignalLearner:
    limits: Limits
    given: Settings
    spectrum: bool | None
    floats: bool | None
    effort: float
    is_sized: bool
    threads: int

    def budgets(self, samples: Array) -> list[Limits]:
        """For each way that is open to rows such as these: a spectrum's first. Raises if there is none."""
        frontend, given = self.limits.frontend, self.given
        is_plain = given.penalty is not None or bool(given.rotate)
        if self.spectrum or isinstance(frontend, SoundFrontend):
            if self.spectrum is False:
                raise LutsmithError("PCM is read only through a spectrum, which is turned off")
            if is_plain:
                raise LutsmithError("penalty and rotate do not apply to a spectrum; leave them out")
            return [spectral_budget(self.limits, samples, self.floats)]
        budgets: list[Limits] = []
        is_long = frontend.length >= _SHORTEST_WINDOWS[frontend.rate is None]
        is_free = is_long and self.spectrum is None and not is_plain
        if is_free and (is_rough(samples) if frontend.rate is None else frontend.rate >= FAST_RATE):
            with suppress(LutsmithError):
                budgets.append(spectral_budget(self.limits, samples, self.floats))
        try:
            budgets.append(SlidingBudget(**vars(self.limits)).settled(self.floats))
        except LutsmithError:
            if not budgets:
                raise
        return budgets

    def fit(
        self, examples: Examples, chosen: Settings | None, rng: np.random.Generator, progress: Progress
    ) -> tuple[Network, Settings]:
        """With the settings that an earlier fit has `chosen`, if there was one."""
        unreported = getattr(self.limits.frontend, "unreported", ())
        is_word = np.array([label not in unreported for label in examples.labels])[examples.targets]
        survey = examples.codes[examples.rows[is_word][:_SURVEY_ROWS]].reshape(-1, *examples.inputs.shape)
        budgets = (replace(self, spectrum=bool(chosen.spectrum)) if chosen else self).budgets(survey)
        if len(budgets) > 1 and not self._prefers_spectrum(examples, budgets, progress):
            del budgets[0]
        return self._fitted(examples, budgets[0], chosen, rng, progress)

    def _fitted(
        self, examples: Examples, budget: Limits, chosen: Settings | None, rng: np.random.Generator, progress: Progress
    ) -> tuple[Network, Settings]:
        given = self.given
        if isinstance(budget, SpectralBudget):
            is_free = (given.warp, given.jitter) == (None, None)
            warp, jitter = (1.0, 1.0) if is_free else (given.warp or 0.0, given.jitter or 0.0)
            settings = Settings(None, warp, jitter, None, given.calibration, spectrum=True)
            return fit_spectral(examples, budget, settings, self.effort, rng, self.threads, progress)
        assert isinstance(budget, SlidingBudget)
        trainer = SlidingTrainer(examples, budget.reach, self.effort, rng, self.threads, progress)
        settings = chosen or replace(trainer.tune(given), spectrum=self.spectrum)
        return trainer.train(settings, budget, self.is_sized), settings

    def _prefers_spectrum(self, examples: Examples, budgets: list[Limits], progress: Progress) -> bool:
        """By quick fits on some groups, scored on others.

        A spectrum takes far less time for each sample. So for a signal that is known to be fast it wins unless it is
        clearly worse, and for any other only if it is clearly better, or all but faultless.
        """
        # Apart from the seed, so that the model is the same whether this choice was made or given.
        rng, is_fast = np.random.default_rng(0), self.limits.frontend.rate is not None
        most = max(_FEWEST_ROWS, 10 * examples.classes, min(_MOST_ROWS, _MOST_SAMPLES // len(examples.inputs)))
        train, held = examples.take(np.sort(rng.permutation(len(examples))[:most])).split(_HELD_SHARE, rng)
        quick = replace(self, effort=_QUICK_EFFORT * min(1, self.effort))
        plain = Settings(penalty=0.1, warp=0.0, jitter=0.0, rotate=0.0, calibration=1.0)

        def right(budget: Limits) -> Array:
            return held.scores(quick._fitted(train, budget, plain, rng, progress)[0]).argmax(axis=1) == held.targets

        through_spectrum = right(budgets[0])
        if np.count_nonzero(~through_spectrum) + (not is_fast) <= _NEGLIGIBLE * len(held):
            return True
        leads = through_spectrum.astype(int) - right(budgets[1])
        margin = max(2 * np.sqrt(np.count_nonzero(leads)), _NEGLIGIBLE * len(held))
        return bool(leads.sum() >= -margin if is_fast else leads.sum() > margin)
