"""What a reader of a study's results should know about its sampling."""

import numpy as np

from arcsurv.active.sampling.labelled import Labels
from arcsurv.active.sampling.weights import SamplingWeights


def sampling_notes(
    labels: Labels, weights: SamplingWeights | None, *, greedy: bool, n_proxies: int
) -> list[str]:
    """Sentences for a summary."""
    notes = []
    if greedy and labels.complete:
        notes.append(
            "A greedy sampler's absolute risks may be off while rows wait for a label; "
            "none does now."
        )
    elif greedy:
        notes.append(
            "The sampler is greedy and its labels are not reweighted, so absolute risks may "
            'be off. sampler="importance" keeps them unbiased.'
        )
    if weights is not None:
        notes.append(
            f"Sampling weights: the {len(labels.rows):,} labels have an effective sample size "
            f"of {weights.effective_size:,.0f}."
        )
    if len(labels.rows) and (unseen := np.sum((labels.probability == 0) & labels.available)):
        notes.append(
            f"{unseen:,} rows have had no chance of being drawn yet, so the results "
            "describe the others."
        )
    if n_proxies:
        used = weights is not None and weights.calibrated
        proxies = "proxy" if n_proxies == 1 else f"{n_proxies} proxies"
        notes.append(f"The weights are {'' if used else 'not '}calibrated on the {proxies}.")
    return notes
