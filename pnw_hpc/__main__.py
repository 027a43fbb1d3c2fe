import sys

from pnw_hpc.cli import main

sys.exit(main())
