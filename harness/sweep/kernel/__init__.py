"""Runs a program on a real file system in a virtual machine, and shows what a power cut would leave of it."""
