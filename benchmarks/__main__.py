"""Print the tables of docs/performance.md. Name sections to run only those."""

import platform
import sys

from threadpoolctl import threadpool_info

from benchmarks import features, kinds, models, overhead, scaling, sphere, workloads, yardsticks

SECTIONS = {
    function.__name__: function
    for function in (
        workloads.main,
        workloads.nearby,
        kinds.kinds,
        yardsticks.precision,
        yardsticks.yardsticks,
        scaling.dimension,
        scaling.sample_size,
        scaling.workers,
        scaling.memory,
        scaling.tables,
        features.features,
        sphere.sphere,
        models.models,
        overhead.overhead,
    )
}

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"No such section: {', '.join(unknown)}. There are: {', '.join(SECTIONS)}")
blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
print(f"Python {platform.python_version()}, {blas['internal_api']} ({blas.get('architecture')})")
for name in sys.argv[1:] or SECTIONS:
    SECTIONS[name]()
