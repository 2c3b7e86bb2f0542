"""The `clusterseg` command. It imports no Qt, and numba only once there is work to do."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
