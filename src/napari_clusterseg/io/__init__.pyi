from .formats import LABEL_SUFFIXES as LABEL_SUFFIXES
from .formats import SUFFIXES as SUFFIXES
from .formats import label_suffix as label_suffix
from .reading import read as read
from .reading import read_levels as read_levels
from .tables import write_csv as write_csv
from .writing import write_image as write_image
from .writing import write_labels as write_labels
