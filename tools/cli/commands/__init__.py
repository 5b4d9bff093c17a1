"""One module for each subcommand. They import heavy libraries inside `run`, so that `--help` stays quick."""
