"""What `pnw doctor` launches: each copy says which MPI it loaded, and how many ranks that MPI joined."""

import json
import os
import re
from typing import Any

import psutil

from pnw_hpc.cluster.world import srun_variables

if __name__ == "__main__":
    os.environ.update(srun_variables())
    from mpi4py import MPI

    name, version = MPI.get_vendor()
    mapped: list[Any] = getattr(psutil.Process(), "memory_maps", list)()  # macOS does not tell
    library = next((each.path for each in mapped if re.search(r"/libmpi\w*\.so", each.path)), "")
    found = {"vendor": f"{name} {'.'.join(map(str, version))}", "library": library, "size": MPI.COMM_WORLD.allreduce(1)}
    os.write(1, f"pnw-probe {json.dumps(found)}\n".encode())
