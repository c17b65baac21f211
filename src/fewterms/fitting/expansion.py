"""A block of inputs as a block of terms, so that a polynomial is fitted as a linear model."""

from dataclasses import dataclass, replace

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.blocks import Block
from fewterms.solvers.monomials.terms import Term, evaluate
from fewterms.threads import scratch


@dataclass(frozen=True)
class Expansion:
    """Terms of ``(x - center) * scale``. The scales are powers of two, which round nothing."""

    terms: list[Term]
    centers: Floats
    scales: Floats

    @classmethod
    def suiting(cls, terms: list[Term], centers: Floats, X: Floats) -> "Expansion":
        """With scales that bring rows like X near 1."""
        sizes = np.abs(X - centers).mean(axis=0)
        return cls(terms, centers, np.ldexp(1.0, -np.frexp(sizes)[1]))

    @property
    def term_scales(self) -> Floats:
        """What each term was multiplied by."""
        return np.array([self.scales[list(term)].prod() for term in self.terms])

    def __call__(self, block: Block) -> Block:
        variables = scratch(block.X.size).reshape(block.X.T.shape)
        np.multiply(block.X.T, self.scales[:, None], out=variables)
        if self.centers.any():
            variables -= (self.centers * self.scales)[:, None]
        names = tuple(block.selection.inputs[term[0]] for term in self.terms)
        selection = replace(block.selection, inputs=names)
        return replace(block, X=evaluate(self.terms, variables).T, selection=selection)
