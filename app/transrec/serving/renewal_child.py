"""The process that compares all items of a large catalogue anew. Its orders come on standard input."""

import gc
import os
import pickle
import sys

_NICENESS = 10


def main() -> None:
    os.nice(_NICENESS)  # before the imports, which take a while
    from transrec.serving.catalogue import Catalogue
    from transrec.serving.model_files import ModelFiles
    from transrec.serving.shelf import Shelf
    from transrec.store.store import Store

    gc.disable()
    settings, folders = pickle.load(sys.stdin.buffer)
    with Store.open(settings) as store:
        catalogue = Catalogue().updated(*store.items.changed(0))
    shelf, files = Shelf(settings.home), ModelFiles(settings)
    descriptions = shelf.descriptions(catalogue)
    del catalogue
    for folder in folders:
        shelf.neighbours(files.load(folder), folder, descriptions)
    sys.stdout.buffer.write(descriptions.digest)


if __name__ == "__main__":
    main()
