"""The parts that `mtg_erc.py` puts together."""
