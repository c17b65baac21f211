"""A formula as LaTeX for math mode, with amsmath, in as many digits as it prints with."""

import re

from fewterms.models.equation import Equation
from fewterms.output.export.description import Description, Input
from fewterms.solvers.monomials.terms import Term

_LINE = 70  # visible characters, roughly
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def write(formula: Description) -> str:
    """One line if it fits, and otherwise an ``aligned`` block. Checks add the band."""
    sides = []
    for k, equation in enumerate(formula.equations):
        parts = _summands(formula, equation)
        if formula.checks is not None:
            parts.append(rf"\pm {_number(f'{formula.checks.half_widths[k]:.3g}')}")
        sides.append((_symbol(equation.target) + "[t]" * bool(formula.depth), _wrapped(parts)))
    if len(sides) == 1 and len(sides[0][1]) == 1:
        return f"{sides[0][0]} = {sides[0][1][0]}"
    rows = (f"{left} &= " + " \\\\\n  &\\quad ".join(lines) for left, lines in sides)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _summands(formula: Description, equation: Equation) -> list[str]:
    intercept, *coefs = map(_number, equation.printed_numbers())
    parts = [intercept] if equation.intercept or not equation.coefs.any() else []
    for text, coef, term in zip(coefs, equation.coefs, equation.terms, strict=True):
        if coef:
            sign = "- " if coef < 0 else "+ " * bool(parts)
            parts.append(sign + text.removeprefix("-") + _product(formula, equation, term))
    return parts


def _product(formula: Description, equation: Equation, term: Term) -> str:
    text = ""
    for variable, center, power in equation.factors(term):
        base = _input(formula.inputs[variable])
        if center:
            base = f"({base} {'-' if center > 0 else '+'} {_number(repr(abs(center)))})"
        text += rf" \cdot {base}" + (f"^{{{power}}}" if power > 1 else "")
    return text


def _wrapped(parts: list[str]) -> list[str]:
    lines = parts[:1]
    for part in parts[1:]:
        if len(re.sub(r"\\[a-z]+|[{}^ ]", "", lines[-1] + part)) > _LINE:
            lines.append(part)
        else:
            lines[-1] += " " + part
    return lines


def _input(input: Input) -> str:
    return _symbol(input.column) + input.name.removeprefix(input.column)


def _symbol(name: str) -> str:
    if match := re.fullmatch(r"([A-Za-z])([0-9]*)", name):
        return f"{match[1]}_{{{match[2]}}}" if match[2] else name
    printable = "".join(character if character.isprintable() else " " for character in name)
    return rf"\text{{{printable.translate(_ESCAPES)}}}"


def _number(text: str) -> str:
    digits, _, exponent = text.partition("e")
    return digits.removesuffix(".0") + (rf" \times 10^{{{int(exponent)}}}" if exponent else "")
