"""Derives a database's soundness and rows from those of a sound neighbour, by the pages in which the two differ.

It only ever proves a state sound. Whatever is wrong, or merely unusual, is `Unproven`, and is for SQLite to read whole.
"""
