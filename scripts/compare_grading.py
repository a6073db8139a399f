"""Compares our grading with the `swebench` package's. See docs/grading.md."""

import argparse
import collections
import contextlib
import importlib
import io
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

grading = importlib.import_module("swebench.harness.grading")
utils = importlib.import_module("swebench.harness.utils")
parquet = importlib.import_module("pyarrow.parquet")

FIXTURES = Path(__file__).parents[1] / "crates/formats/tests/formats/logs"
NOISE = [" ", "\t", "\r", "\n", "\x1b[32m", "é", "[", "]", " - ", " ... ", "(1 ms)"]

Row = dict[str, Any]


def row(parser: str, tests: list[str], fixed: int) -> Row:
    """A dataset's row that lists `tests`, the first `fixed` of them as fail-to-pass."""
    blank = dict.fromkeys(["instance_id", "image", "repo", "version"], "")
    return blank | {
        "eval_script": "",
        "eval_type": "pass_and_fail",
        "log_parser": f"parse_log_{parser}",
        "FAIL_TO_PASS": tests[:fixed],
        "PASS_TO_PASS": tests[fixed:],
    }


def theirs(task: Row, log: str) -> tuple[dict[str, str], list[str] | None]:
    """The statuses, and the listed tests that succeed unless the log is invalid."""
    spec = utils.make_test_spec(task)
    with (
        tempfile.NamedTemporaryFile() as file,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        Path(file.name).write_bytes(log.encode())
        try:
            statuses, valid = grading.get_logs_eval(spec, file.name)
        except (SyntaxError, IndexError):
            return {}, None
    report = grading.get_eval_tests_report(statuses, vars(spec))
    passed = sorted(test for part in report.values() for test in part["success"])
    return statuses, passed if valid else None


def ours(program: str, cases: list[tuple[Row, str]]) -> list[Row]:
    def instance(task: Row) -> Row:
        spec = utils.make_test_spec(task)
        return {
            "statement": "",
            "patch": "",
            "test_files": [],
            "eval_script": task["eval_script"],
            "log_parser": spec.log_parser.removeprefix("parse_log_"),
            "fail_to_pass": spec.FAIL_TO_PASS,
            "pass_to_pass": spec.PASS_TO_PASS,
        }

    lines = "".join(json.dumps([instance(task), log]) + "\n" for task, log in cases)
    output = subprocess.check_output([program], input=lines.encode())
    return [json.loads(line) for line in output.splitlines()]


def mutations(log: str, count: int) -> Iterator[str]:
    """The log itself, then copies with lines lost, repeated, joined, cut or interrupted."""
    yield log
    rng = random.Random(log)
    for _ in range(count):
        lines = log.splitlines(keepends=True)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(lines))
            line, other = lines[at], rng.choice(lines)
            cut = rng.randint(0, len(line))
            head, tail = line[:cut], line[cut:]
            choices = ["", line + other, line.rstrip("\n"), head + "\n", tail]
            lines[at] = rng.choice([*choices, head + rng.choice(NOISE) + tail])
        yield "".join(lines)


def compare_log(program: str, parser: str, log: str, count: int) -> Iterator[str]:
    """Lists every test that either side reads, and says how each variant compares."""
    logs = list(mutations(log, count))
    found = ours(program, [(row(parser, [], 0), log) for log in logs])
    cases = []
    for number, (log, result) in enumerate(zip(logs, found, strict=True)):
        tests = sorted(
            {*theirs(row(parser, [], 0), log)[0], *(result["outcomes"] or [])}
        )
        random.Random(number).shuffle(tests)
        cases.append((row(parser, tests, len(tests) // 2), log))
    for number, (case, result) in enumerate(
        zip(cases, ours(program, cases), strict=True)
    ):
        mine, other = set(result["succeeded"] or []), set(theirs(*case)[1] or [])
        if mine != other:
            print(
                f"  {parser} {number}: ours {[*mine - other][:2]}, theirs {[*other - mine][:2]}"
            )
        verdict = "equal" if mine == other else "stricter" if mine < other else "other"
        yield f"{'mutated' if number else 'real'} logs {verdict}"


def compare_dataset(program: str, path: Path) -> Iterator[str]:
    tasks = parquet.read_table(path).to_pylist()
    for task, result in zip(
        tasks, ours(program, [(t, "") for t in tasks]), strict=True
    ):
        equal = result["script"] == utils.make_test_spec(task).eval_script
        yield "scripts equal" if equal else f"scripts differ or no {task['log_parser']}"


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("program", help="the built example `grade`")
    options.add_argument(
        "files", nargs="*", type=Path, help="*.parquet, or PARSER.*.log"
    )
    options.add_argument("--mutations", type=int, default=100)
    options.add_argument("--write", action="store_true", help="renew expected.json")
    args = options.parse_args()
    expected = json.loads((FIXTURES / "expected.json").read_text())
    jobs = [(parser, FIXTURES / name) for name in expected for parser in expected[name]]
    if args.write:
        for parser, path in jobs:
            expected[path.name][parser] = theirs(row(parser, [], 0), path.read_text())[
                0
            ]
        text = json.dumps(expected, indent=1, ensure_ascii=False)
        (FIXTURES / "expected.json").write_text(text + "\n")
        return
    tally: collections.Counter[str] = collections.Counter()
    for parser, path in [
        (path.name.split(".")[0], path) for path in args.files
    ] or jobs:
        print(path.name, file=sys.stderr)
        if path.suffix == ".parquet":
            tally.update(compare_dataset(args.program, path))
        else:
            log = path.read_bytes().decode(errors="replace")
            tally.update(compare_log(args.program, parser, log, args.mutations))
    print(json.dumps(tally, indent=1, sort_keys=True))


if __name__ == "__main__":
    main()
