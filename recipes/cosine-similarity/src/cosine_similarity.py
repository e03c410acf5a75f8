"""The cosine of the angle between two vectors."""

import math
import sys

from pyblasdot import dot


def cosine(x, y):
    return dot(x, y) / math.sqrt(dot(x, x) * dot(y, y))


def main():
    x, y = ([float(number) for number in vector.split(",")] for vector in sys.argv[1:3])
    print(f"{cosine(x, y):g}")
