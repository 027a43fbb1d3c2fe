"""Write and read model.h5, with one process and without HDF5's file locking, which fails on NFS."""

import importlib.metadata
import json
import math
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from pnw_hpc import __version__
from pnw_hpc.errors import InputError
from pnw_hpc.features import Feature, check_feature
from pnw_hpc.network.plain import Network
from pnw_hpc.store.certificate import Certificate
from pnw_hpc.web.architecture import Architecture
from pnw_hpc.web.model import Voter, Web
from pnw_hpc.web.training import Records

FORMAT, FORMAT_VERSION = "pnw-hpc", 1
MODEL_NAME = "model.h5"
LAYERS = ("w1", "b1", "w2", "b2")


@dataclass(frozen=True)
class SavedModel:
    web: Web
    settings: dict[str, Any]
    records: Records
    certificate: Certificate
    image_digests: NDArray[np.uint64]  # of the training images, ascending
    weights_sha256: str
    intact: bool  # the weights are those that the checksum was taken of


def write_web(path: Path, web: Web, settings: Mapping[str, Any], records: Records) -> None:
    """All but the certificate, which is computed from this file."""
    versions = {"pnw-hpc": __version__, "python": platform.python_version(), "numpy": np.__version__}
    versions |= {"h5py": h5py.__version__, "hdf5": h5py.version.hdf5_version}
    versions |= {each.name: each.version for name in _OPTIONAL for each in importlib.metadata.distributions(name=name)}
    # Through a Python file, a full disk is a plain OSError. HDF5's own driver cannot close after one.
    with path.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs.update(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            method="pnw",
            architecture=str(web.architecture),
            seed=web.seed,
            image_shape=web.image_shape,
            weights_sha256=web.weights_sha256(),
            settings=json.dumps(settings),
            versions=json.dumps(versions),
        )
        file["labels"] = web.labels
        file["label_names"] = np.array(web.label_names, dtype=h5py.string_dtype())
        for name, feature in web.features.items():
            file.create_group(f"features/{name}").update(feature.parameters)
        for member, voter in web.voters.items():
            group = file.create_group(f"networks/{member}")
            label_set = web.label_set(member.klass)
            group.attrs.update(records[member], feature=voter.feature.name)
            group["outputs"] = label_set.labels(np.arange(label_set.outputs))
            for name, layer in zip(LAYERS, voter.network, strict=True):
                group[name] = layer


def add_certificate(path: Path, certificate: Certificate, image_digests: NDArray[np.uint64]) -> None:
    with path.open("r+b") as stream, h5py.File(stream, "r+") as file:
        group = file.create_group("certificate")
        group.attrs.update(
            fingerprint=certificate.fingerprint,
            samples=certificate.samples,
            errors=certificate.errors,
            unavoidable_errors=len(certificate.unavoidable_rows),
            smallest_margin=certificate.smallest_margin,
        )
        group["unavoidable_rows"] = certificate.unavoidable_rows
        group["image_digests"] = np.unique(image_digests)


def read_web(path: Path) -> Web:
    """From a file that need not have its certificate yet."""
    with h5py.File(path, "r", locking=False) as file:
        return _web(file)


def read_model(location: Path, *, must_be_intact: bool = True) -> SavedModel:
    """From a model file or a run folder."""
    path = location / MODEL_NAME if location.is_dir() else location
    if not path.exists():
        cure = f"If its run stopped, finish it with: pnw resume {location}" if location.is_dir() else "Check the path."
        raise InputError(f"There is no model at {path}. {cure}")
    try:
        with h5py.File(path, "r", locking=False) as file:
            model = _model(file)
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"{path} may not be read. Check its permissions.") from None
    except (OSError, KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a pnw model ({error}). Give a run folder or its {MODEL_NAME}, "
            "or copy the file again."
        ) from None
    if must_be_intact and not model.intact:
        raise InputError(f"The weights in {path} fail their checksum. Copy the file again, or train it again.")
    return model


_OPTIONAL = ("mpi4py", "cupy", "cupy-cuda12x", "cupy-cuda13x")


def _model(file: h5py.File) -> SavedModel:
    if file.attrs.get("format") != FORMAT:
        raise ValueError("it lacks the format mark")
    if (version := int(file.attrs["format_version"])) > FORMAT_VERSION:
        raise InputError(
            f"{file.filename} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade pnw-hpc."
        )
    web, proof = _web(file), _inside(file, "certificate").attrs
    records = {
        member: {key: value.item() for key, value in file[f"networks/{member}"].attrs.items() if key != "feature"}
        for member in web.voters
    }
    certificate = Certificate(
        str(proof["fingerprint"]),
        int(proof["samples"]),
        int(proof["errors"]),
        _array(file, "certificate/unavoidable_rows"),
        float(proof["smallest_margin"]),
    )
    checksum = web.weights_sha256()
    settings, digests = json.loads(file.attrs["settings"]), _array(file, "certificate/image_digests")
    return SavedModel(web, settings, records, certificate, digests, checksum, checksum == file.attrs["weights_sha256"])


def _web(file: h5py.File) -> Web:
    architecture = Architecture.parse(file.attrs["architecture"])
    shape, labels = tuple(file.attrs["image_shape"].tolist()), _array(file, "labels")
    features, sizes, voters = {}, {}, {}
    for name in _inside(file, "features"):
        check_feature(name, shape)
        keys = _inside(file, f"features/{name}")
        features[name] = Feature(name, {key: _array(file, f"features/{name}/{key}") for key in keys})
        sizes[name] = math.prod(features[name].shape(shape))
    for member in architecture.members():
        feature = str(_inside(file, f"networks/{member}").attrs["feature"])
        network = Network(*(_array(file, f"networks/{member}/{name}") for name in LAYERS))
        inputs = sizes[feature]
        hidden, outputs = len(network.b1), architecture.label_set(member.klass, len(labels)).outputs
        if [layer.shape for layer in network] != [(inputs, hidden), (hidden,), (hidden, outputs), (outputs,)]:
            raise ValueError(f"the layers of network {member} do not fit together")
        voters[member] = Voter(features[feature], network)
    names = tuple(name.decode() for name in _array(file, "label_names"))
    return Web(architecture, int(file.attrs["seed"]), shape, labels, names, voters)


def _inside(file: h5py.File, name: str) -> Any:
    """An object that lies in the file itself: a link could lead to any other file that the user can read."""
    found = file
    for step in name.split("/"):
        if not isinstance(found.get(step, getlink=True), h5py.HardLink):
            raise ValueError(f"it has no {name}")
        found = found[step]
    return found


def _array(file: h5py.File, name: str) -> NDArray[Any]:
    dataset = _inside(file, name)
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"{name} lies in another file")
    values: NDArray[Any] = dataset[()]
    return values
