"""A formula as LaTeX for math mode, with amsmath, in as many digits as it prints with."""

import re
from typing import ClassVar
from unicodedata import normalize

from fewterms.formula.expression import Expression, number
from fewterms.formula.printers.base import Binding
from fewterms.formula.printers.description import Description, Input
from fewterms.formula.printers.text import TextPrinter

_LINE = 66  # widths of a digit, roughly, which an article's line holds
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega"
)
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
# pdfLaTeX has no text glyphs for these, so they are set as mathematics.
_MATH = (
    {chr(0x3B1 + i): "\\" + name for i, name in enumerate(_GREEK.split())}
    | dict(zip("ΓΔΘΛΞΠΣΦΨΩ", ("\\" + name for name in _CAPITALS.split()), strict=True))
    | {"\u03bf": "o", "\u2206": r"\Delta", "\u2212": "-", "≤": r"\leq", "≥": r"\geq"}
    | {c: f"{{}}_{{{normalize('NFKC', c)}}}" for c in "₀₁₂₃₄₅₆₇₈₉ₓ"}
    | {c: f"{{}}^{{{normalize('NFKC', c)}}}" for c in "⁰¹²³⁴⁵⁶⁷⁸⁹"}
    | {"⁻": "{}^{-}"}
)
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {character: f"${math}$" for character, math in _MATH.items()}
)


class LatexPrinter(TextPrinter):
    """Writes ``x_{1} \\cdot (T - 550)^{2}``."""

    functions: ClassVar = {name: "\\" + text for name, text in TextPrinter.functions.items()} | {
        "sqrt": r"\sqrt{{{}}}",
        "abs": r"\lvert {} \rvert",
        "sign": r"\operatorname{{sgn}}({})",
    }
    times, over = r" \cdot ", r" \mathbin{/} "  # a line may break before either

    def __init__(self, inputs: list[Input]) -> None:
        self._inputs = inputs
        super().__init__(self._input, {i: x.levels for i, x in enumerate(inputs)})

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        return digits + (rf" \times 10^{{{int(exponent)}}}" if exponent else "")

    def power(self, base: Expression, exponent: Expression) -> tuple[str, Binding]:
        text = self.write(base, Binding.ATOM)
        if base.primitive == "variable" and re.search(
            "[^A-Za-z0-9_ ]", self._inputs[int(base.value)].column
        ):
            text = f"({text})"  # or the power would seem to be of its unit, or of its last part
        return f"{text}^{{{self.write(exponent)}}}", Binding.POWER

    def among(self, x: Expression, *codes: Expression) -> tuple[str, Binding]:
        """In Iverson's brackets, which are 1 if what they hold is true."""
        words = self.words(x, codes)
        test = f"= {words[0]}" if len(words) == 1 else rf"\in \lbrace {', '.join(words)} \rbrace"
        return f"[{self.write(x)} {test}]", Binding.ATOM

    def word(self, level: str) -> str:
        return _text(level)

    def _input(self, i: int) -> str:
        input = self._inputs[i]
        column = _symbol(input.column)
        if input.tau:
            column = rf"\operatorname{{lowpass}}({column}, {self.number(input.tau)})"
        elif input.differenced:
            column = rf"\Delta {column}"
        return column + _lag(input) * (input.name != input.column)


def write(formula: Description) -> str:
    """One line if it fits, and otherwise an ``aligned`` block. Checks add the band."""
    lefts = [_symbol(each.target) + "[t]" * formula.lagged for each in formula.equations]
    room, sides = _LINE - 5 - max(map(_width, lefts)), []
    printer = LatexPrinter(formula.inputs)
    for k, equation in enumerate(formula.equations):
        parts = [" ".join(printer.signed(summand)) for summand in equation.summands(rounded=True)]
        parts[0] = parts[0].removeprefix("+ ")
        for name, bound in zip(("max", "min"), formula.bounds[k], strict=True):
            if bound is not None:
                parts[0] = rf"\{name}({parts[0]}"
                parts[-1] += f", {printer.write(number(bound))})"
        if formula.checks is not None:
            parts.append(rf"\pm {printer.number(float(f'{formula.checks.half_widths[k]:.3g}'))}")
        sides.append((lefts[k], _wrapped(parts, room)))
    if len(sides) == 1 and len(sides[0][1]) == 1:
        return f"{sides[0][0]} = {sides[0][1][0]}"
    rows = (f"{left} &= " + " \\\\\n  &\\quad ".join(lines) for left, lines in sides)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _lag(input: Input) -> str:
    return f"[t-{input.lag}]" if input.lag else "[t]"


def _wrapped(parts: list[str], room: float) -> list[str]:
    """Lines that break between summands, and between the factors of one that fills a line."""
    lines: list[str] = []
    for part in parts:
        first, *factors = _factors(part, room)
        if lines and _width(f"{lines[-1]} {part}") <= room:
            lines[-1] += " " + part
            continue
        lines.append(first)
        for factor in factors:
            if _width(f"{lines[-1]} {factor}") <= room:
                lines[-1] += " " + factor
            else:
                lines.append(r"\quad " + factor)
    return lines


def _factors(summand: str, room: float) -> list[str]:
    """Its factors and divisors. A product within brackets stays whole, if it fits on a line."""
    pieces: list[str] = []
    for piece in re.split(r" (?=\\cdot |\\mathbin)", summand):
        is_open = bool(pieces) and pieces[-1].count("(") > pieces[-1].count(")")
        if is_open and _width(rf"\quad {pieces[-1]} {piece}") <= room:
            pieces[-1] += " " + piece
        else:
            pieces.append(piece)
    return pieces


def _width(text: str) -> float:
    """In digits. A command stands for one symbol, and capitals and signs are wider."""
    shown = re.sub(r"\\text\b|[{}^_$]", "", text.replace(r"\quad", "00").replace(r"\mathbin", ""))
    shown = re.sub(r"\\[A-Za-z]+", "0", shown)
    return len(shown) + (len(re.findall("[A-Z+m-]", shown)) - shown.count(" ")) / 2


def _symbol(name: str) -> str:
    if match := re.fullmatch(r"([A-Za-z])([0-9]*)", name):
        return f"{match[1]}_{{{match[2]}}}" if match[2] else name
    return _text(name)


def _text(name: str) -> str:
    name = normalize("NFC", name)
    printable = "".join(character if character.isprintable() else " " for character in name)
    return rf"\text{{{printable.translate(_ESCAPES)}}}"
