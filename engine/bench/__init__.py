"""Throughput measurements, for `mmengine bench` and `bench/` alike."""
