"""`./run chaos`: traffic under faults, judged by what the clients themselves recorded."""
