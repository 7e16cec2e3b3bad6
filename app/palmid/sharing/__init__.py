"""What the worker processes of one service have in common.

Each of these serves the threads of one process at no cost, until `fork` carries it into several. A worker
that dies holding a lock never gives it back, so none may outlive another for long.
"""

from palmid.sharing.everywhere import Everywhere
from palmid.sharing.processes import fork, start
from palmid.sharing.values import Lock, Places, Shared

__all__ = ["Everywhere", "Lock", "Places", "Shared", "fork", "start"]
