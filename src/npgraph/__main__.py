"""The entry point of ``python -m npgraph``."""

from npgraph.cli import main

main()
