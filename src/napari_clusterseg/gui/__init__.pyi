from .dock import ClusterDock as ClusterDock
from .scripting import layer_image as layer_image
from .scripting import segment_layer as segment_layer
