"""Accuracy of the local router, with default settings. `python -m benchmarks.routing_accuracy DATA [--small | --unseen]`

Each set becomes a real workspace, and is scored as `studio eval` scores it. `--small` scores workspaces as they
begin, drawn from the sets with another seed than the calibration's. `--unseen` scores each set with weights
fitted to the other sets alone, which takes some minutes. STUDIO_ENCODER=none scores the lexical model.
"""

import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.report import report
from benchmarks.routing_data import DataSet, data_folder, read_sets, small_workspaces
from benchmarks.routing_fit import refit
from studio.checks.routing.cases import read_cases
from studio.checks.routing.evaluator import evaluate
from studio.checks.routing.report import CaseResult

TARGETS = {
    ("clinc150", "best candidate"): (91, 94.8),
    ("clinc150", "exact in scope"): (87, 91),
    ("clinc150", "out-of-scope recall"): (82, 90),
    ("banking77", "best candidate"): (86, 89.8),
    ("banking77", "exact"): (80, 87),
    ("mixsnips", "exact"): (83, 90),
    ("nlupp-hotels", "exact"): (55, 70),
    ("sgd", "exact"): (77, 85),
}


def run(data: DataSet) -> Sequence[CaseResult]:
    with tempfile.TemporaryDirectory() as root:
        library, file = data.workspace(Path(root)).library(), Path(root) / "cases.jsonl"
        file.write_text("".join(json.dumps(case) + "\n" for case in data.cases))
        return evaluate(library, read_cases(file, file.name, None).checked()).results


def figures(results: Sequence[CaseResult]) -> dict[str, float]:
    inside = [one for one in results if one.case.expect]
    marks = {
        "exact": [set(one.got) == set(one.case.expect) for one in results],
        "best candidate": [one.ranked[0] in one.case.expect for one in inside],
        "exact in scope": [set(one.got) == set(one.case.expect) for one in inside],
        "out-of-scope recall": [not one.got for one in results if not one.case.expect],
        "ambiguous": [one.ambiguous for one in results],
    }
    return {name: 100 * sum(right) / len(right) for name, right in marks.items() if right}


def main() -> None:
    sets = read_sets(data_folder())
    results: dict[str, list[CaseResult]] = defaultdict(list)
    for data in small_workspaces(sets, seed=1, draws=4) if "--small" in sys.argv else sets:
        if "--unseen" in sys.argv:
            refit([other for other in sets if other is not data])
        results[data.name] += run(data)
    for name, group in results.items():
        print(f"{name} ({len(group):,} cases)")
        for measure, value in figures(group).items():
            target, aim = TARGETS.get((name, measure), (None, None))
            report(f"  {measure}", value, "%", note=f"aim {aim}" if aim else "", at_least=target)


if __name__ == "__main__":
    main()
