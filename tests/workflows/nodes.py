"""A Ray cluster on loopback: a head without CPUs and two nodes with a pretend GPU each.

Run as a program. It prints its address, then obeys lines: "replace" kills the older GPU node and starts another,
"grow" adds a node with two CPUs and no GPU, and "shrink" takes that away.
"""

import sys
import tempfile
from pathlib import Path

from workflows.cluster.session import confine_to_loopback, private_home

if __name__ == "__main__":
    confine_to_loopback()
    from ray.cluster_utils import Cluster

    with tempfile.TemporaryDirectory() as home, private_home(Path(home)):
        small = {"object_store_memory": 128 << 20}
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
        try:
            nodes = [cluster.add_node(num_cpus=1, num_gpus=1, **small) for _ in range(2)]
            print(cluster.address, flush=True)
            for line in sys.stdin:
                if line == "replace\n":
                    cluster.remove_node(nodes.pop(0), allow_graceful=False)
                    nodes.append(cluster.add_node(num_cpus=1, num_gpus=1, **small))
                elif line == "grow\n":
                    extra = cluster.add_node(num_cpus=2, **small)
                else:
                    cluster.remove_node(extra)
                print("done", flush=True)
        finally:
            cluster.shutdown()
