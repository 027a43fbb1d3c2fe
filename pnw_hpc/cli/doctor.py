"""pnw doctor"""

import dataclasses
from argparse import Namespace

from pnw_hpc.cli.output import counted, emit
from pnw_hpc.cluster.doctor import examine


def run(arguments: Namespace) -> int:
    findings = list(examine())
    faults = sum(bool(finding.cure) for finding in findings)
    lines = []
    for finding in findings:
        lines.append(f"{'FAULT' if finding.cure else 'ok':<6}{finding.topic}: {finding.found}")
        lines.append(finding.cure and f"      {finding.cure}")
    facts = {"faults": faults, "findings": [dataclasses.asdict(finding) for finding in findings]}
    emit(arguments, facts, *lines, f"{counted(faults, 'fault')}.")
    return int(faults > 0)
