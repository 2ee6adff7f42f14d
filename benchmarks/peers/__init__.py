"""The workloads in other libraries. `python -m benchmarks.peers LIBRARY WAY WORKLOAD [once]` measures one."""
