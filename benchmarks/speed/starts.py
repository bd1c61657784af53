"""From nothing to the first answer: uploads, cold replicas and programs."""

import subprocess
import sys

from benchmarks.speed import pools
from benchmarks.speed.stand import LABELS, duration, median_time, peak_memory, play, print_table, timed
from bisector import Client
from tests.support.service import BISECTOR


def _start(stand, pool):
    project = stand.new_project()
    upload = timed(lambda: project.add(range(len(pool)), **pool.inputs()))
    first = timed(project.suggest)
    project.label(pool.labels(range(LABELS)))
    play(project, pool, 3)
    count = min(5000, len(pool) // 2)
    batch = timed(lambda: project.suggest(count))
    project.release()
    with stand.new_replica() as replica, Client(replica.address, progress=False) as client:
        cold = timed(client.project(project.name).suggest)
        play(client.project(project.name), pool, 100)
        peak = peak_memory(replica)
    project.delete()
    share = f" ({peak / pool.content.nbytes:.1f}× the vectors)" if hasattr(pool.content, "nbytes") else ""
    return pool.name, *map(duration, (upload, upload + first, cold)), f"{peak / 2**20:,.0f} MiB{share}", duration(batch)


def starts(stand):
    cases = [(pools.dense, 10_000), (pools.dense, 100_000), (pools.dense, 1_000_000)]
    cases += [(pools.texts, 10_000), (pools.texts, 100_000), (pools.sparse, 100_000)]
    header = "Pool", "Upload", "Upload to first suggestion", "Cold replica", "Its peak memory", "Batch of 5,000"
    print_table("Starting", header, (_start(stand, make(stand.size(size))) for make, size in cases))


def programs(stand):
    def run(*command):
        return lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True)

    def rows():
        yield "`python -c 'import bisector'`", duration(median_time(run(sys.executable, "-c", "import bisector"), 5))
        yield "`bisector --help`", duration(median_time(run(BISECTOR, "--help"), 5))
        pool, server = pools.texts(stand.size(10_000)), ("--server", stand.replica.address)
        source, target = stand.folder / "in.csv", stand.folder / "out.csv"
        lines = (f"{text},{f'c{pool.truth[row]}' * (row < LABELS)}\n" for row, text in enumerate(pool.content))
        source.write_text("text,label\n" + "".join(lines))
        yield f"`bisector import`, {pool.name}", duration(timed(run(BISECTOR, "import", "files", source, *server)))
        stand.client.project("files").suggest()
        export = run(BISECTOR, "export", "files", target, "--predictions", *server)
        yield "`bisector export --predictions`", duration(timed(export))
        yield "`bisector status`", duration(timed(run(BISECTOR, "status", "files", *server)))
        stand.client.project("files").delete()
        with stand.new_replica() as replica:
            replica.stop()
            yield "`bisector serve`, restarted, until ready", duration(timed(replica.start))

    print_table("Programs", ("Command", "Time"), rows())
