"""The command line: one file per command, and the only place for typer and rich."""
