"""Decides what to test, land and eject. Pure: values in, values out."""
