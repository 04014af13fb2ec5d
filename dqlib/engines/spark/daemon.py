"""The parent of a local Spark's Python workers.

Spark puts its zipped copy of PySpark first on their path. Python would compile that anew at each start, and read
its index again for each task, which together cost more than checking a small table.
"""

import gc
import sys

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    sys.path_importer_cache.clear()

    gc.set_threshold(300_000)  # imports make many objects and little garbage

    from pyspark.daemon import manager

    # Once here, rather than in each forked worker.
    import dqlib.sources.csv.reader
    import dqlib.sources.tasks  # noqa: F401

    gc.freeze()  # or PySpark's collection after each task would go through all modules
    manager()
