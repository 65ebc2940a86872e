"""The parallel core's tournament, which turns scores into the winning class."""

from dataclasses import dataclass
from itertools import combinations

from lutsmith.lower.fpga.tournament import FIRST_SLICE, NEXT_SLICE, Match, index_pattern, plan_matches
from lutsmith.targets.verilog.layout import index_width
from lutsmith.targets.verilog.netlist import ZERO, Net, Netlist


@dataclass(frozen=True)
class _Winner:
    score: list[Net]
    index: list[Net]


def build_argmax(netlist: Netlist, scores: list[list[Net]]) -> list[Net]:
    """The digits of the first class with the highest score, least significant first."""
    everyone, digits = range(len(scores)), range(index_width(len(scores)))
    winners = {
        range(index, index + 1): _Winner(score, [ZERO ^ (index >> digit & 1) for digit in digits])
        for index, score in enumerate(scores)
    }
    for match in plan_matches(everyone):
        entrants = [winners[classes] for classes in match.entrants]
        verdicts = [
            _beats(netlist, f"{_name(later)}_beats_{_name(first)}", winners[later].score, winners[first].score)
            for first, later in combinations(match.entrants, 2)
        ]
        columns = [] if match.classes == everyone else zip(*(winner.score for winner in entrants), strict=True)
        score = [
            _pick(netlist, f"{_name(match.classes)}_score{place}", verdicts, list(nets))
            for place, nets in enumerate(columns)
        ]
        winners[match.classes] = _Winner(score, _index(netlist, match, verdicts, entrants))
    return winners[everyone].index


def _name(classes: range) -> str:
    return f"c{classes.start}" + (f"to{classes[-1]}" if len(classes) > 1 else "")


def _beats(netlist: Netlist, name: str, challenger: list[Net], holder: list[Net]) -> Net:
    """`challenger > holder`, rippling up from the least significant digits."""
    pairs = list(zip(challenger, holder, strict=True))
    verdict, start, stop = ZERO, 0, FIRST_SLICE
    while start < len(pairs):
        group = pairs[start:stop]
        expression = "".join(f"{high} != {low} ? {high} : " for high, low in reversed(group)) + str(verdict)
        reads = [verdict, *(net for pair in group for net in pair)]
        verdict = netlist.gate(f"{name}_{stop}" if stop < len(pairs) else name, expression, reads)
        start, stop = stop, stop + NEXT_SLICE
    return verdict


def _pick(netlist: Netlist, name: str, verdicts: list[Net], nets: list[Net]) -> Net:
    expression = f"{verdicts[0]} ? {nets[1]} : {nets[0]}"
    if len(nets) == 3:
        expression = f"({verdicts[0]} ? {verdicts[2]} : {verdicts[1]}) ? {nets[2]} : {expression}"
    return netlist.gate(name, expression, verdicts + nets)


def _index(netlist: Netlist, match: Match, verdicts: list[Net], entrants: list[_Winner]) -> list[Net]:
    """Each digit is built as its difference from the first class's, which lets digits share LUTs."""
    differences = {(False,) * len(match.classes): ZERO, (False, True): verdicts[0]}
    index = []
    for digit, nets in enumerate(zip(*(winner.index for winner in entrants), strict=True)):
        first, pattern = match.classes.start >> digit & 1, index_pattern(match.classes, digit)
        if pattern not in differences:
            name = f"{_name(match.classes)}_index{digit}"
            differences[pattern] = _pick(netlist, name, verdicts, [net ^ first for net in nets])
        index.append(differences[pattern] ^ first)
    return index
