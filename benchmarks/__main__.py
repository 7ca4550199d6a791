"""Time arcsurv beside its peers. Set ADELIE_PYTHON to the Python of an environment with adelie."""

import argparse
import sys
from importlib import import_module

from benchmarks.timing import pin_environment

LINE = "{:<34} {:>10}  {:<18} {:>10} {:>7} {:>8}  {:<7} {}"


def main():
    pin_environment()
    sys.dont_write_bytecode = False
    import_module("benchmarks.paths")
    from benchmarks.rows import HEADINGS, SECTIONS, geometric_mean

    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--only", nargs="+", default=[""])
    given = parser.parse_args()
    for name in given.sections or SECTIONS:
        measure, cases, mean_target = SECTIONS[name]
        print(f"\n{name}: {measure.__doc__}\n{LINE.format(*HEADINGS)}")
        rows = []
        for case in cases:
            if any(word in case for word in given.only):
                rows.append(row := measure(*cases[case]))
                row.case = case
                print(LINE.format(*row.cells()), flush=True)
        if mean_target and len(rows) == len(cases):
            print(LINE.format(*geometric_mean(rows, mean_target).cells()))


if __name__ == "__main__":
    main()
