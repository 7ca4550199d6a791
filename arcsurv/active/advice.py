"""Whether more labels still pay: what the test rows show, and what the fit suggests."""

import math

import numpy as np

from arcsurv.active.study.history import Gain
from arcsurv.regression import AnyResults

WORTHWHILE_GAIN = 0.005  # in concordance
FEWEST_FOR_ADVICE = 150  # labels; with fewer, the estimate of the gain can be far out


def advice(fit: AnyResults | None, left: int, seen: Gain | None) -> str:
    """Some sentences, for a study with rows `left` to label."""
    if left == 0:
        return "The pool is empty: there are no more labels to be had, so the study can stop."
    if fit is None:
        return "The labels hold too few events to fit. Go on labelling."
    evidence = ""
    if seen is not None:
        evidence = (
            f"The last {seen.labels:,} labels changed the test rows' concordance by "
            f"{seen.estimate:+.3f} (95% limits {seen.lower:+.3f} to {seen.upper:+.3f}). "
        )
    is_doubtful = seen is not None and seen.lower <= 0
    return f"{evidence}{_forecast(fit, left, is_doubtful)} When to stop is your decision."


def _forecast(fit: AnyResults, left: int, is_doubtful: bool) -> str:
    """Labels are never said to pay beside test rows that do not show it."""
    if fit.nobs < FEWEST_FOR_ADVICE:
        usually = "" if is_doubtful else ", but at this size they usually help"
        few = f"With under {FEWEST_FOR_ADVICE} labels"
        return f"{few} the gain from more cannot be estimated well{usually}."
    more = min(left, int(fit.nobs))
    gain = _expected_gain(fit, 1 + more / fit.nobs)
    if gain is None:
        return "The fit shows no clear signal yet, so it is too early to stop."
    verdict = "More labels still pay"
    if gain < WORTHWHILE_GAIN:
        verdict = "More labels now pay little for ranking patients, though they narrow intervals"
    elif is_doubtful:
        verdict = "That shows no clear gain, though more labels would narrow intervals"
    rise = f"would raise the concordance by roughly {gain:.3f}"
    return f"{verdict}. By the fit, another {more:,} {rise}."


def _expected_gain(fit: AnyResults, growth: float) -> float | None:
    """The rise in concordance from `growth` times the labels, or None without a clear signal.

    The likelihood ratio is signal, which grows with the labels, plus noise, which does not. The
    scores' correlation with the true ones is the root of the signal's share.
    """
    df = fit.aic / 2 + fit.llf - len(fit.ancillary)
    if df < 0.5:
        return None
    noise = df * (1 + math.log(max(1.0, len(fit.beta) / df)))  # choosing columns adds to it
    noise *= np.mean(fit.model.frame.weights**2)  # and so do unequal weights
    signal = 2 * (fit.llf - fit.llnull) - noise
    if signal < 2 * math.sqrt(2 * noise):
        return None
    now, then = (math.sqrt(k * signal / (k * signal + noise)) for k in (1, growth))
    return (fit.concordance - 0.5) * now * (then - now)
