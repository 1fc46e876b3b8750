"""Every state of the workspace, kept byte for byte, and the way back to one."""

from .trees import EMPTY_TREE, Change, Node, Snapshots

__all__ = ["EMPTY_TREE", "Change", "Node", "Snapshots"]
