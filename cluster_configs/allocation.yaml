# Every node of the Slurm job that the command already runs in, with its GPUs if it has any.
kind: allocation
interface:  # the network between the nodes, such as ib0
