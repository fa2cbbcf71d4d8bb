"""Reads stacks in the form that the program dump_stacks prints."""

from harness import only


def parse(text):
    """Each allocation's frames by its size. A frame is a tuple of its fields."""
    lines = (line.split("\t") for line in text.splitlines())
    return {int(size): [tuple(frame.split("|")) for frame in frames] for size, *frames in lines}


def recorded(trace):
    return parse(trace.lab.untraced("dump_stacks", only(trace.files)).stdout)
