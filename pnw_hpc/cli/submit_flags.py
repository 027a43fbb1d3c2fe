"""The flags of `submit` that `train` lacks."""

from argparse import ArgumentParser
from pathlib import Path


def add_submitting(parser: ArgumentParser) -> None:
    parser.allow_abbrev = False  # sbatch's --gpus is a total, and must not pass for --gpus-per-node
    parser.add_argument("--dry-run", action="store_true", help="print the job's script, and change nothing")
    parser.add_argument("--local", action="store_true", help="run the job here and now, without Slurm")
    group = parser.add_argument_group("the job", "What you leave out comes from the profile, or else from the cluster.")
    flag = group.add_argument
    flag("--profile", type=Path, metavar="FILE", help="default: $PNW_PROFILE, or ~/.config/pnw/profile.toml")
    flag("--nodes", metavar="N", help="default: 1")
    flag("--tasks-per-node", "--ntasks-per-node", metavar="N", help="ranks on a node (default: one a GPU, or else 1)")
    flag("--ranks", type=int, metavar="N", help="ranks in all, instead of --tasks-per-node")
    flag("--cpus-per-task", metavar="N", help="cores for each rank; only a GPU's rank gains from more than 1")
    flag("--gpus-per-node", metavar="[TYPE:]N", help="with it, --device auto means gpu")
    flag("--time", metavar="[D-]H:M:S", help="for one start of the job, which requeues itself if it needs more")
    flag("--memory", "--mem", metavar="SIZE", help="on each node, such as 16G")
    flag("--partition", metavar="NAME")
    flag("--account", metavar="NAME")
    flag("--mpi", metavar="PLUGIN", help="for srun --mpi (default: pmi2; Open MPI needs pmix)")
    flag("--sbatch", action="append", metavar="OPTION", help="another sbatch option, such as qos=long; may repeat")
    flag("--setup", action="append", metavar="LINE", help="a shell line to run first, such as 'module load cuda'")
