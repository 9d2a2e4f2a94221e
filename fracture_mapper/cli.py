"""The `fracture-mapper` command, built from the operations' declarations."""

from __future__ import annotations

import argparse
import io
import json
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from tqdm import tqdm

from fracture_mapper import __version__
from fracture_mapper.commands.last_lines import last_lines
from fracture_mapper.commands.runner import run
from fracture_mapper.core.errors import FractureMapperError
from fracture_mapper.core.process import tune_process
from fracture_mapper.core.progress import ProgressListener
from fracture_mapper.operations import OPERATIONS
from fracture_mapper.operations.schema import Kind, Operation, Parameter

BAD_INPUT = 2
CANCELLED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {message}; see {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    tune_process()
    given = vars(_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows a pipe cannot spell every file name
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that staged files are removed
    operation = OPERATIONS[given["command"]]
    try:
        with _progress_bar() as listener:
            summary = run(operation, given, given["overwrite"], listener)
    except FractureMapperError as error:
        print(error, file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Cancelled; nothing unfinished was written.", file=sys.stderr)
        return CANCELLED
    for warning in summary["warnings"]:
        print(f"Warning: {warning}", file=sys.stderr)
    lines = [json.dumps(summary, indent=2)] if given["json"] else last_lines(operation, summary)
    print(*lines, sep="\n")
    for failure in summary.get("failed", ()):
        print(failure, file=sys.stderr)
    return BAD_INPUT if summary.get("failed") else 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fracture-mapper", description="Map rock fractures from orthophotos.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for operation in OPERATIONS.values():
        command = commands.add_parser(
            operation.name, help=operation.title, description=operation.help, allow_abbrev=False
        )
        for parameter in operation.parameters:
            _add(command, operation, parameter)
        command.add_argument("--json", action="store_true", help="Print every figure, as JSON.")
        command.add_argument("--overwrite", action="store_true", help="Replace existing outputs.")
    return parser


def _add(command: argparse.ArgumentParser, operation: Operation, parameter: Parameter) -> None:
    shown_default = "" if parameter.default in (None, False) else f" Default: {parameter.default}."
    settings: dict[str, Any] = {"help": (parameter.help + shown_default).replace("%", "%%")}
    if parameter.kind is Kind.FLAG:
        settings["action"] = "store_true"
    elif parameter.kind is Kind.CHOICE:
        settings["metavar"] = "|".join(parameter.choices)
    else:
        settings["metavar"] = parameter.metavar or parameter.name.upper()
        settings["type"] = {Kind.NUMBER: float, Kind.INTEGER: int}.get(parameter.kind, str)
    if parameter is operation.input:
        count = "+" if parameter.several else None if parameter.required else "?"
        command.add_argument(parameter.name, nargs=count, **settings)
    else:
        flags = ("-o", "--output") if parameter is operation.output else (parameter.flag,)
        command.add_argument(*flags, dest=parameter.name, required=parameter.required, **settings)


@contextmanager
def _progress_bar() -> Iterator[ProgressListener]:
    """A bar that appears on a terminal once the work has taken a second."""
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1.0, bar_format=layout, delay=1, leave=False, disable=None, miniters=0) as bar:

        def show(fraction: float, label: str) -> None:
            bar.set_description_str(label, refresh=False)
            bar.update(min(fraction, 1.0) - bar.n)

        yield show
