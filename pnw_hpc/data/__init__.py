"""Find, read and audit labelled images."""

from pnw_hpc.data.audit import Audit, audit, digests, fingerprint, first_copies
from pnw_hpc.data.sources import locate
from pnw_hpc.data.split import Split, read_split, splits_of

__all__ = ["Audit", "Split", "audit", "digests", "fingerprint", "first_copies", "locate", "read_split", "splits_of"]
