# The --listen of each scheduler, standbys too.
- targets: ["127.0.0.1:8080"]
