"""All relations as flat arrays, as the kernels take them.

Variable ``sensor * width + lag`` is that sensor, ``lag`` rows earlier.
"""

from typing import NamedTuple

from fewterms.arrays import Floats, Ints


class Relations(NamedTuple):
    """Relation j has the terms from ``first_term[j]``, and term i the factors from
    ``first_factor[i]``. A factor is a variable less a centre."""

    first_term: Ints
    first_factor: Ints
    variables: Ints
    centers: Floats
    coefs: Floats
    intercepts: Floats
