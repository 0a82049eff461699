"""`evaluate`. It opens no state folder, and reads a config only if one is named."""

import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from tqdm import tqdm

from mailfilter.config import Config, load_config
from mailfilter.errors import InputError, UsageError, how_to_add
from mailfilter.evaluation import report
from mailfilter.evaluation.corpus import Corpus
from mailfilter.evaluation.measures import suggest_threshold
from mailfilter.evaluation.methods import METHODS, scratch_method
from mailfilter.evaluation.replay import HABITS, Outcome, hold_out, replay
from mailfilter.judge import Policy
from mailfilter.lesson import Label

PLOT_FILE = "evaluation.png"
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("index", nargs="?", type=Path, metavar="INDEX", help="a file of LABEL PATH lines, in the order to replay")
    add("--ham", nargs="+", action="extend", default=[], metavar="SOURCE", help="your good mail, instead of an index")
    add("--spam", nargs="+", action="extend", default=[], metavar="SOURCE", help="your spam")
    add("--method", choices=METHODS, default="default", help="the daemon's filter, or a textbook method")
    add("--feedback", choices=("full", *HABITS), default="full", help="teach all, or play a user with this habit")
    add("--batch", type=int, default=1, metavar="N", help="teach only after each N messages")
    add("--holdout", type=float, metavar="FRACTION", help="teach the rest, then judge this random share")
    add("--repeats", type=int, default=1, metavar="N", help="how many random splits --holdout makes")
    add("--results", type=Path, metavar="FILE", help="write a line for each message")
    add("--plot", nargs="?", type=Path, const=PLOT_FILE, metavar="FILE", help=f"draw the curves (to {PLOT_FILE})")


def run(args: Namespace) -> None:
    _check_options(args)
    _check_outputs(args)
    config = load_config(Path(args.config)) if args.config else Config()
    policy = Policy.of(config)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that the scratch store is removed.
    with _writing("a temporary file"), closing(Corpus()) as corpus:
        if args.index:
            corpus.add_index(args.index)
        else:
            corpus.add_sources({Label.HAM: args.ham, Label.SPAM: args.spam})
        sorting = corpus.is_of_folders
        if sorting and not args.holdout and args.batch >= len(corpus.examples):
            raise UsageError(f"the first --batch of {args.batch:,} only teaches, and leaves no mail to judge")
        runs = [_run(args, corpus, policy, seed) for seed in range(args.repeats)]
    outcomes = [outcome for run in runs for outcome in run]
    if args.results:
        with _writing(args.results), args.results.open("w", encoding="utf-8") as file:
            file.writelines(f"{outcome.line(sorting=sorting)}\n" for outcome in outcomes)
    if sorting:
        unscored = 0 if args.holdout else args.batch  # No folder is known before the first lesson.
        runs = [run[unscored:] for run in runs]
        rows = report.folder_rows(runs, unscored)
    else:
        rows = report.spam_rows(runs)
        if args.method == "default":
            rows.append(report.threshold_row(suggest_threshold(outcomes, policy.settings.spam_threshold)))
    print(report.table(rows))
    if args.plot:
        _plot(args, runs, sorting=sorting)


def _run(args: Namespace, corpus: Corpus, policy: Policy, seed: int) -> list[Outcome]:
    with scratch_method(args.method, policy, sorting=corpus.is_of_folders) as method:
        if args.holdout:
            return list(hold_out(corpus, method, args.holdout, seed))
        outcomes = replay(corpus, method, batch=args.batch, habit=HABITS.get(args.feedback))
        return list(tqdm(outcomes, total=len(corpus.examples), unit=" messages", leave=False, disable=None))


def _plot(args: Namespace, runs: Sequence[Sequence[Outcome]], *, sorting: bool) -> None:
    from mailfilter.evaluation.plot import draw

    curves = {f"split {number}" if args.holdout else args.method: run for number, run in enumerate(runs, 1)}
    with _writing(args.plot):
        draw(args.plot, curves, sorting=sorting)
    print(report.table([("plot", str(args.plot))]))


def _check_options(args: Namespace) -> None:
    if args.index and (args.ham or args.spam):
        raise UsageError("give either an INDEX or --ham and --spam, not both")
    if not args.index and not (args.ham and args.spam):
        raise UsageError("give an INDEX, or both --ham and --spam")
    for option in ("batch", "repeats"):
        if getattr(args, option) < 1:
            raise UsageError(f"--{option} must be 1 or more, not {getattr(args, option)}")
    if args.holdout is None:
        if args.repeats > 1:
            raise UsageError("--repeats needs --holdout: a replay gives the same figures every time")
    elif not 0 < args.holdout < 1:
        raise UsageError(f"--holdout must be between 0 and 1, such as 0.2, not {args.holdout:g}")
    elif args.batch > 1 or args.feedback != "full":
        raise UsageError("--holdout teaches once, before it judges, so it takes neither --batch nor --feedback")


def _check_outputs(args: Namespace) -> None:
    """Fail before the long part, not after it."""
    if args.plot and args.plot.suffix.lower() not in PLOT_SUFFIXES:
        raise UsageError(f"--plot needs a file name that ends in {', '.join(PLOT_SUFFIXES)}, not {args.plot}")
    if args.plot and not find_spec("matplotlib"):
        raise UsageError(f"--plot needs matplotlib: {how_to_add('matplotlib')}")
    inputs = {Path(source).resolve() for source in [args.index, *args.ham, *args.spam] if source}
    for output in filter(None, [args.results, args.plot]):
        if output.resolve() in inputs:
            raise UsageError(f"{output} is an input, and would be overwritten: choose another name")
        if output.is_dir() or not output.parent.is_dir():
            raise UsageError(f"cannot write {output}: name a file in a folder that exists")


@contextmanager
def _writing(what: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {what}: {error.strerror}") from error
