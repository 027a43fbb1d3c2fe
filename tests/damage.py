"""Seeded ways to damage a file."""

import random

WAYS = 1000


def damaged(whole, seed):
    rng, content = random.Random(seed), bytearray(whole)
    at, length = rng.randrange(len(whole)), rng.choice([1, 1, 2, 4, 16])
    match seed % 6:
        case 0:
            content[at] ^= 1 << rng.randrange(8)
        case 1:
            content[at : at + length] = rng.randbytes(length)
        case 2:
            content[at : at + length] = rng.choice([b"\0", b"\xff", b'"', b"\n", b","]) * length
        case 3:
            del content[at:]
        case 4:
            del content[at : at + length]
        case 5:
            content[at:at] = rng.randbytes(length)
    return bytes(content)
