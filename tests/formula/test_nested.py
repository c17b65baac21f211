"""A function of a sum: its values, slopes, text and entry in a file."""

import msgspec
import numpy as np
import pytest

from fewterms.formula.expression import variable
from fewterms.formula.factors import AnyFactor, Centred, Nested, Power
from fewterms.formula.fractions import factored
from fewterms.formula.printers.latex import _wrapped
from fewterms.formula.printers.text import TextPrinter, TypesetPrinter

A, B = Centred(0), Centred(1)
RATIO = (A, Power(1, -1.0))
DECAY = Nested("exp", (RATIO,), (-2.0,))
CASES = {
    "sqrt(a/b)": Nested("sum", (RATIO,), (1.0,), 0.5),
    "1/(0.4 + a)": Nested("sum", ((), (A,)), (0.4, 1.0), -1.0),
    "1/sqrt(1 - 0.01*a^2/b^2)": Nested(
        "sum", ((Power(0, 2.0), Power(1, -2.0)), ()), (-0.01, 1.0), -0.5
    ),
    "(1 - exp(-2*a/b))^1.3": Nested("sum", ((), (DECAY,)), (1.0, -1.0), 1.3),
    "log(a*(2 + 3/b^0.8))": Nested("log", ((A,), (A, Power(1, -0.8))), (2.0, 3.0)),
    "sin(a - b)^2": Nested("sin", ((A,), (B,)), (1.0, -1.0), 2.0),
    "cos(a*b)": Nested("cos", ((A, B),), (1.0,)),
    "tanh(a/b)": Nested("tanh", (RATIO,), (1.0,)),
    "abs(a - b)": Nested("abs", ((A,), (B,)), (1.0, -1.0)),
    "(exp(a) + exp(-a))/2": Nested("cosh", ((A,),), (1.0,)),
}
INPUTS = dict(enumerate(np.random.default_rng(0).uniform(1, 3, (2, 50))))
PRINTER = TextPrinter("ab".__getitem__)


@pytest.mark.parametrize(("text", "factor"), CASES.items(), ids=CASES)
def test_it_is_the_function_that_it_prints(text, factor):
    assert PRINTER.write(factor.written()) == text
    expected = eval(text.replace("^", "**"), vars(np).copy(), {"a": INPUTS[0], "b": INPUTS[1]})
    np.testing.assert_allclose(factor.values_at(INPUTS), expected, rtol=1e-13)
    swapped = factor.moved([1, 0]).values_at({0: INPUTS[1], 1: INPUTS[0]})
    np.testing.assert_allclose(swapped, expected, rtol=1e-13)
    assert msgspec.json.decode(msgspec.json.encode(factor), type=AnyFactor) == factor


@pytest.mark.parametrize("factor", CASES.values(), ids=CASES)
def test_slopes_match_differences(factor):
    for along in factor.inputs():
        up, down = (factor.values_at(INPUTS | {along: INPUTS[along] + h}) for h in (1e-6, -1e-6))
        np.testing.assert_allclose(factor.slopes_at(INPUTS, along), (up - down) / 2e-6, atol=1e-7)


def test_it_is_nan_at_a_pole_and_under_a_negative_root():
    inputs = {0: np.array([-0.4, 1.0]), 1: np.array([1.0, 0.0])}
    assert np.isnan(CASES["sqrt(a/b)"].values_at(inputs)).all()
    assert np.isnan(CASES["1/(0.4 + a)"].values_at(inputs)).tolist() == [True, False]


def test_a_file_whose_parts_do_not_fit_is_refused():
    entry = msgspec.to_builtins(DECAY)
    with pytest.raises(msgspec.ValidationError, match="don't fit together"):
        msgspec.convert(entry | {"coefs": [1.0, 2.0]}, AnyFactor)
    for _ in range(9):
        entry = entry | {"terms": [[entry]]}
    with pytest.raises(msgspec.ValidationError, match="nested more than"):
        msgspec.convert(entry, AnyFactor)


def test_shared_factors_stand_outside_the_sum():
    a, b, below = A.written(), B.written(), CASES["1/(0.4 + a)"].written()
    assert PRINTER.write(factored([(2, [a, below]), (-1, [b, below])])) == "(2*a - b)/(0.4 + a)"
    assert PRINTER.write(factored([(5, []), (-2, [a]), (-3, [a, b])])) == "5 - a*(2 + 3*b)"


def test_divisors_are_printed_last():
    a, b = variable(0), variable(1)
    peak, typeset = 1 / (a**2 + 1), TypesetPrinter("ab".__getitem__)
    assert PRINTER.write(3 * (peak * b)) == "3*b/(a^2 + 1)"
    assert PRINTER.write(3 * peak) == "3/(a^2 + 1)"
    assert typeset.write(3 * (peak * b)) == "3 · b/(a² + 1)"
    assert typeset.write(3 * peak) == "3 · 1/(a² + 1)"


def test_latex_breaks_before_a_divisor_and_not_within_a_short_factor():
    decay, peak = r"\cdot \exp(-2 \cdot a)", r"\mathbin{/} (1 + b^{2})"
    assert _wrapped([f"+ 3.14159265 {decay} {peak}"], 20) == [
        "+ 3.14159265",
        rf"\quad {decay}",
        rf"\quad {peak}",
    ]
