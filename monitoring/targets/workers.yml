# The --listen of each worker.
- targets: ["127.0.0.1:6100"]
