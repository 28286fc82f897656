"""Download the public data sets, and check them."""

from dataclasses import dataclass
from pathlib import Path

import pooch

from offramp.errors import OfframpError

FASHION_CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)
IDX_FILES = {
    "x_train": "train-images-idx3-ubyte.gz",
    "y_train": "train-labels-idx1-ubyte.gz",
    "x_test": "t10k-images-idx3-ubyte.gz",
    "y_test": "t10k-labels-idx1-ubyte.gz",
}


@dataclass(frozen=True)
class PublicSet:
    url: str
    checksums: dict[str, str]
    classes: tuple[str, ...] = ()
    """Given here where the files have no names."""


PUBLIC_SETS = {
    "mnist": PublicSet(
        "https://storage.googleapis.com/cvdf-datasets/mnist",
        {
            IDX_FILES["x_train"]: "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
            IDX_FILES["y_train"]: "md5:d53e105ee54ea40749a09fcbcd1e9432",
            IDX_FILES["x_test"]: "md5:9fb629c4189551a2d022fa330f9573f3",
            IDX_FILES["y_test"]: "md5:ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion_mnist": PublicSet(
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets",
        {
            IDX_FILES["x_train"]: "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            IDX_FILES["y_train"]: "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            IDX_FILES["x_test"]: "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            IDX_FILES["y_test"]: "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        },
        FASHION_CLASSES,
    ),
    "cifar10": PublicSet(
        "https://www.cs.toronto.edu/~kriz",
        {"cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    ),
    "cifar100": PublicSet(
        "https://www.cs.toronto.edu/~kriz",
        {"cifar-100-binary.tar.gz": "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"},
    ),
}


def downloaded(name: str, mirror: str | None = None) -> Path:
    """Return the data set's archive, or the folder that has its files."""
    source = PUBLIC_SETS[name]
    cache = pooch.os_cache("offramp") / name
    paths = []
    for file, checksum in source.checksums.items():
        url = f"{(mirror or source.url).rstrip('/')}/{file}"
        try:
            paths.append(Path(pooch.retrieve(url, checksum, file, cache, progressbar=True)))
        except (OSError, ValueError) as error:
            raise OfframpError(
                f"cannot get {url}: {error}\nSet mirror to another address, or put the file in {cache}."
            ) from error
    return paths[0] if len(paths) == 1 else cache
