"""From a component's evidence and its best match to a suggestion; docs/networks.md."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jbss_cli.analysis.naming.evidence import Evidence

STRONG = 0.55
"""A match that doubts cannot overrule."""
LEAD = 0.05
"""Over the next network, which a weak match needs."""


@dataclass(frozen=True)
class Match:
    name: str | None
    """None for a template that has only a number."""
    r: float
    is_good: bool
    template: int | None = None
    """Its number, if it is the user's."""
    shortfall: str = "matches no network well"
    """Why it is not good."""


@dataclass(frozen=True)
class Suggestion:
    kind: str
    """`network`, `artefact` or `unsure`."""
    reason: str
    evidence: Evidence
    name: str | None = None
    match: float | None = None
    template: int | None = None


def suggest(
    evidence: Sequence[Evidence], matches: Sequence[Match | None], why_not: str
) -> list[Suggestion]:
    """`why_not` explains the lack of a match. Spectra and motion are judged against the others'."""
    slow = float(np.quantile([each.autocorrelation for each in evidence], 0.75))
    moving = float(np.median([each.motion for each in evidence]))
    return [
        _suggest(own, match, _doubts(own, slow, moving), why_not)
        for own, match in zip(evidence, matches)
    ]


def _faults(evidence: Evidence) -> list[str]:
    found = {
        "outside the brain": evidence.outside > 0.5,
        "at the brain's edge": evidence.edge > (0.8 if np.isnan(evidence.outside) else 0.63),
        "in ventricles or cisterns": evidence.fluid > 0.3,
        "in white matter": evidence.white_matter > 0.6,
    }
    return [f"lies {where}" for where, holds in found.items() if holds]


def _doubts(evidence: Evidence, slow: float, moving: float) -> list[str]:
    found = {
        "lies near the brain's edge": evidence.edge > (0.7 if np.isnan(evidence.outside) else 0.57),
        "lies near fluid": evidence.fluid > 0.25,
        "fluctuates fast": slow > 0.3 and evidence.autocorrelation < 0.4 * slow,
        "jumps when the whole image does": evidence.motion > max(0.5, moving + 0.2),
    }
    return [doubt for doubt, holds in found.items() if holds]


def _suggest(
    evidence: Evidence, match: Match | None, doubts: list[str], why_not: str
) -> Suggestion:
    faults, r = _faults(evidence), match.r if match else None
    against = " and ".join(faults[:1] or doubts)
    if match and match.is_good and match.r >= STRONG and faults:
        # The user's own template may well be of an artefact.
        name = match.name if match.template else None
        like = f"resembles {match.name or 'a template'}, but {against}"
        return Suggestion("unsure", like, evidence, name, r, match.template)
    if match and match.is_good and not faults and (match.r >= STRONG or not doubts):
        reason = f"matches {'your' if match.template else 'the'} template"
        return Suggestion("network", reason, evidence, match.name, r, match.template)
    if faults or len(doubts) > 1:
        return Suggestion("artefact", against, evidence, None, r)
    reason = against or (match.shortfall if match else why_not)
    return Suggestion("unsure", reason, evidence, None, r)
