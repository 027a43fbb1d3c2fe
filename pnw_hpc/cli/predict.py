"""pnw predict"""

from argparse import Namespace

from pnw_hpc.backend import choose_device
from pnw_hpc.cli.output import counted, emit
from pnw_hpc.cli.reading import read_for
from pnw_hpc.cli.writing import check_output
from pnw_hpc.report.predictions import write_predictions
from pnw_hpc.store.model_file import read_model


def run(arguments: Namespace) -> int:
    check_output(arguments.csv, arguments.model, arguments.model / "model.h5", arguments.data)
    model, device = read_model(arguments.model), choose_device(arguments.device)
    split = read_for(model, arguments, arguments.split, need_labels=False)
    write_predictions(arguments.csv, model.web, model.web.predict(split.images, device))
    count = len(split.images)
    emit(arguments, {"samples": count, "csv": str(arguments.csv)}, f"{counted(count, 'row')} in {arguments.csv}")
    return 0
