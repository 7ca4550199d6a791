"""How many labels a study saves, how true its risks and intervals are, and its speed.

Run `python -m benchmarks.labels --repeats 200 --n-jobs 2`, or name some sections after it.
Proxies and columns of noise are simulated; docs/samplers.md describes the designs.
"""

import argparse

from arcsurv.parallel import run_jobs
from benchmarks.labels import borrowing, models, projection, proxies, samplers

MODULES = [samplers, borrowing, models, proxies, projection]


def main():
    sections = {section.__name__: section for module in MODULES for section in module.SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; default: all")
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--n-jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0, help="that of the first repeat")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")

    def run(job, most=arguments.repeats):
        seeds = range(arguments.seed, arguments.seed + min(most, arguments.repeats))
        return run_jobs(job, seeds, n_jobs=arguments.n_jobs, progress=None)

    for name in arguments.sections or sections:
        print(f"{name}: {sections[name].__doc__}", flush=True)
        print(sections[name](run).round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
