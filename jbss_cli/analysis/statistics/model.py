"""One linear model for every design, and the shuffles that its null hypothesis allows.

What is tested is always a product of two parts: one that varies between people and one that varies
within them, either of which may be constant. Shuffling acts on the first part, so a person's rows
are never separated. Where that part is constant, its sign is flipped instead, which for two
sessions swaps them. Each shuffled regressor is made orthogonal to the nuisance again, so it costs
one product with the data however many covariates there are (Smith's method; Winkler et al. 2014).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jbss_cli.linalg import Array, unit_rows

FEWEST_DF = 2
_DEPENDENT = 1e-8


def products(first: Array, second: Array) -> Array:
    """Each column of one times each of the other."""
    both = first[..., :, None] * second[..., None, :]
    return both.reshape(*both.shape[:-2], first.shape[-1] * second.shape[-1])


def span_of(columns: Array) -> Array:
    """An orthonormal basis."""
    if not columns.shape[1]:
        return columns
    vectors, values, _ = np.linalg.svd(unit_rows(columns.T).T, full_matrices=False)
    return vectors[:, values > _DEPENDENT]


def without(basis: Array, values: Array) -> Array:
    return values - basis @ (basis.T @ values)


def centre_within(person: Array, values: Array) -> Array:
    """Remove each person's mean from their rows, which lie together."""
    counts = np.bincount(person)
    means = np.add.reduceat(values, np.cumsum(counts) - counts) / counts[:, None]
    return values - means[person]


@dataclass(frozen=True, eq=False)
class Model:
    person: Array
    """For each row, rising from zero."""
    between: Array | None
    """People × columns of the tested effect; None if it lies wholly within people."""
    between_nuisance: Array
    """People × columns."""
    within: Array | None
    """Rows × columns, centred in each person; None if the effect lies wholly between people."""
    within_nuisance: Array
    """Rows × columns, centred in each person."""
    spread: Array
    """People × the contrast's columns, on which their variance may depend."""

    @property
    def n_people(self) -> int:
        return len(self.between_nuisance)

    @cached_property
    def unweighted(self) -> Basis:
        return self.weighted(np.ones(self.n_people))

    def weighted(self, weights: Array) -> Basis:
        """With each person's rows times their weight."""
        within = np.ones((len(self.person), 1)) if self.within is None else self.within
        adjusted = span_of(self.between_nuisance * weights[:, None])
        others = self.within_nuisance * weights[self.person, None]
        nuisance = span_of(np.hstack([products(adjusted[self.person], within), others]))
        if self.between is None:
            between, within = weights[:, None], without(nuisance, within)
        else:
            between = without(adjusted, self.between * weights[:, None])
        return Basis(self, weights[self.person, None], nuisance, between, within)

    def shuffles(self, count: int, rng: np.random.Generator) -> Array:
        """Orders of the people, or their signs, the identity first. All there are, if fewer."""
        people = self.n_people
        if self.between is not None:
            orders = np.tile(np.arange(people, dtype=np.min_scalar_type(people)), (count + 1, 1))
            rng.permuted(orders[1:], axis=1, out=orders[1:])
            return orders
        if 2 ** (people - 1) <= count + 1:
            flipped = np.arange(2 ** (people - 1))[:, None] >> np.arange(people) & 1
        else:
            flipped = rng.integers(2, size=(count + 1, people), dtype=np.int8)
            flipped[0] = 0
        return 1 - 2 * flipped


@dataclass(frozen=True, eq=False)
class Basis:
    """A model under given weights, ready for data."""

    model: Model
    weights: Array
    nuisance: Array
    """Orthonormal."""
    between: Array
    within: Array

    @property
    def regressors(self) -> Array:
        """The tested columns, less what the nuisance explains."""
        return without(self.nuisance, products(self.between[self.model.person], self.within))

    @property
    def n_tested(self) -> int:
        return self.between.shape[1] * self.within.shape[1]

    @property
    def residual_df(self) -> int:
        intercepts = 0 if self.model.within is None else self.model.n_people
        return len(self.weights) - intercepts - self.nuisance.shape[1] - self.n_tested

    def residuals(self, rows: Array) -> Array:
        """Under the null hypothesis."""
        if self.model.within is not None:
            rows = centre_within(self.model.person, rows)
        return without(self.nuisance, rows * self.weights)

    def shuffled(self, shuffles: Array) -> Array:
        """Shuffles × rows × tested columns, orthonormal in each."""
        if self.model.between is None:
            between = shuffles[:, :, None] * self.between
        else:
            between = self.between[shuffles]
        columns = without(self.nuisance, products(between[:, self.model.person], self.within))
        basis, triangle = np.linalg.qr(columns)
        # A shuffle can turn a column into nuisance, and then explains nothing.
        lengths = np.linalg.norm(self.regressors, axis=0)
        return basis * (np.abs(triangle.diagonal(axis1=1, axis2=2)) > _DEPENDENT * lengths)[:, None]

    def statistic(self, share: Array, df: Array | None = None) -> Array:
        """|t| or F, from the share of the null model's residual variance that is explained."""
        ratio = (
            share
            / np.maximum(1 - share, 1e-15)
            * (self.residual_df if df is None else df)
            / self.n_tested
        )
        return np.sqrt(ratio) if self.n_tested == 1 else ratio
