"""Recipes that turn the public benchmark files into prepared data. Run as `python -m data_prep`."""
