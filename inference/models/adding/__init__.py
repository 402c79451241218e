"""Turns other people's models into folders with a card, which `liver-node models add` installs."""
