"""Devices with their noise, and the search for the circuit that has the lowest cost on one."""
