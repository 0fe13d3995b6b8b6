"""Shards in, summed tallies out: in this process, on local cores or on a Dask cluster.

`job.tally` is the one place where a corpus is encoded and counted. `schedule.count` runs it over a
stream of shards, and `schedule.execute` adds an audit's cache, survey and probes.
"""
