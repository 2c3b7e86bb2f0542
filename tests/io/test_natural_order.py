from napari_clusterseg.io.natural_order import natural_key


def test_numbers_in_names_sort_by_value():
    names = ["2", "10", "B", "B2", "B8", "B8A", "B09", "B10", "a1.9", "a1.10", "e", "é", "f"]
    assert sorted(set(names), key=natural_key) == names
