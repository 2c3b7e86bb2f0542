name: napari-clusterseg
display_name: ClusterSeg
