"""pnw verify"""

from argparse import Namespace

from pnw_hpc.cli.output import emit
from pnw_hpc.cli.ranked import verdict
from pnw_hpc.cli.reading import read_for
from pnw_hpc.data import audit, fingerprint
from pnw_hpc.store.certificate import certify, recount
from pnw_hpc.store.model_file import read_model


def run(arguments: Namespace) -> int:
    model = read_model(arguments.model, must_be_intact=False)
    split = read_for(model, arguments, arguments.splits or model.settings.get("splits", "train"))
    assert split.labels is not None
    found = audit(split.images, split.labels)
    tally = recount(model.web, split.images, found.ceiling_labels)
    certificate = certify(model.web, [tally], split.labels, found, fingerprint(split.images, split.labels))
    same_data = certificate.fingerprint == model.certificate.fingerprint
    verified = model.intact and not certificate.avoidable_errors
    checks = {"verified": verified, "intact": model.intact, "same_data": same_data}
    emit(
        arguments,
        certificate.as_json() | checks | {"weights_sha256": model.weights_sha256},
        verdict(certificate.samples, certificate.errors, len(certificate.unavoidable_rows)),
        "" if same_data else "This is not exactly the data that the model was trained on: the fingerprints differ.",
        "" if model.intact else "The weights fail their checksum: the file has changed since training.",
        "Verified." if verified else "Not verified.",
    )
    return int(not verified)
