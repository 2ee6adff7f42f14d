"""`python -m qneuron` is the command."""

from qneuron.cli import main

if __name__ == "__main__":
    main(prog_name="qneuron")
