"""The commands and their flags. This imports no numerical library, so that --help is instant."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from pathlib import Path

from pnw_hpc import __version__
from pnw_hpc.cli.fuzzy_flags import add_fuzzy
from pnw_hpc.cli.submit_flags import add_submitting
from pnw_hpc.cluster.launch import MOST_RANKS
from pnw_hpc.cluster.time_limit import parse_duration

SPLITS = ("train", "val", "test", "all")
EPILOG = """\
example:
  pnw train digits --out runs/digits
  pnw verify runs/digits digits
  pnw evaluate runs/digits digits

exit status:
  0   done; after verify, or training a PNW, no avoidable error
  1   the work failed, or avoidable errors remain
  2   bad input or usage; nothing was changed
  75  stopped by a signal or a time limit; the run can be resumed
"""


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="pnw",
        description="Train image classifiers that get every training image right, and prove it from the saved model.",
        epilog=EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"pnw-hpc {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", title="commands")

    def command(name: str, summary: str, more: str = "") -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}. {more}")
        added.set_defaults(module=name)
        added.add_argument("--json", action="store_true", help="print one JSON object, and nothing else, to stdout")
        return added

    train = command(
        "train",
        "train a model into a run folder",
        "The same command again resumes. It joins the ranks of mpirun or srun, and alone it starts its own.",
    )
    add_training(train)
    add_running(train)

    resume = command("resume", "go on with a stopped run, with its saved settings")
    add_run(resume)
    add_running(resume)

    learn = command(
        "learn",
        "teach a trained model new or corrected images, and keep all that was right",
        "A new label for a known image replaces the old one.",
    )
    add_run(learn)
    add_data(learn)
    learn.add_argument("--split", choices=SPLITS, default="train", help="of DATA (default: train)")
    learn.add_argument("--earlier", metavar="PATH", help="where the run's first data lies now, if it has moved")
    learn.add_argument("--drop-missing", action="store_true", help="go on without images deleted from the first data")
    add_running(learn)
    add_run(command("restore", "bring back the model from before the last learn"))

    verify = command("verify", "recompute from the model file that no training image is wrong", "It uses the CPU.")
    add_model(verify)
    add_data(verify)
    verify.add_argument("--splits", choices=("train", "all"), help="the images to check (default: as in training)")

    evaluate = command("evaluate", "score a model on labelled images")
    add_scoring(evaluate)
    evaluate.add_argument("--result-dir", type=Path, metavar="DIR", help="write MedMNIST's result file there")

    predict = command("predict", "write each image's label to a CSV file")
    add_scoring(predict)
    predict.add_argument("--csv", type=Path, required=True, metavar="FILE", help="one row an image")

    report = command("report", "write RUN/report.html, one page to look at", "It contains images from the data.")
    add_run(report)
    report.add_argument("--data", metavar="DATA", help="labelled images to score (default: the run's own data)")
    report.add_argument("--split", choices=SPLITS, help="default: test, or else val")
    report.add_argument("--no-images", dest="images", action="store_false", help="leave out images and file names")
    add_device(report)

    add_data(command("audit", "find double labels, duplicates, and images shared between splits"))
    add_run(command("status", "say where a run stands"))

    submit = command("submit", "train, as a Slurm job", "It requeues itself after a pre-emption or its time limit.")
    add_training(submit)
    add_device(submit)
    add_submitting(submit)

    requeue = command("requeue", "in a batch script, requeue a job that was stopped and is making progress")
    requeue.set_defaults(module="submit_requeue")
    add_run(requeue)
    requeue.add_argument("status", type=int, metavar="STATUS", help="srun's exit status, which this exits with")

    command("doctor", "check MPI, GPUs, BLAS and Slurm, and say how to mend each")
    return parser


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model file or a run folder")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a MedMNIST name, digits, or a folder, CSV list, array or image file"
    )
    parser.add_argument("--size", type=int, metavar="N", help="the images' side; for MedMNIST 28, 64, 128 or 224")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "gpu"), default="auto", help="default: auto")


def add_scoring(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    parser.add_argument("--split", choices=SPLITS, default="test", help="default: test")
    add_device(parser)


def add_training(parser: ArgumentParser) -> None:
    """All that decides the weights."""
    add_data(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder, which gets model.h5")
    group = parser.add_argument_group("the model", "What you leave out is chosen from the data.")
    group.add_argument("--arch", metavar="C-G-F", help="classes, groups a class, and networks a group, such as 2-3-6")
    group.add_argument("--hidden", type=int, metavar="H", help="hidden units a network")
    group.add_argument("--features", metavar="A,B,…", help="what a group's networks see, in turn; pixels is the image")
    group.add_argument(
        "--effort",
        choices=("quick", "normal", "best"),
        help="trade time for held-out scores (default: normal; with a preset or plain pixels, the paper's training)",
    )
    group.add_argument("--preset", choices=("paper",), help="the architecture in Table 1 of the paper")
    group.add_argument("--method", choices=("pnw", "fuzzy"), default="pnw", help="default: pnw; fuzzy suits few images")
    group.add_argument("--splits", choices=("train", "all"), default="train", help="what to train on (default: train)")
    group.add_argument(
        "--findings", choices=("first", "all"), help="of multi-label data (default: all, or with a preset the first)"
    )
    group.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    add_fuzzy(parser)


def add_running(parser: ArgumentParser) -> None:
    parser.add_argument("--ranks", type=rank_count, metavar="N", help="default: one for each GPU, or else each core")
    add_device(parser)
    parser.add_argument(
        "--time-limit", type=duration, metavar="[H:]M[:S]", help="stop before this much time (default: Slurm's limit)"
    )


def rank_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MOST_RANKS:
        raise ArgumentTypeError(f"{text!r} is not a number from 1 to {MOST_RANKS}")
    return int(text)


def duration(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds < 1e8:
        raise ArgumentTypeError(f"{text!r} is not a time. Give it as Slurm does: M, M:S, H:M:S or D-H:M:S")
    return seconds
