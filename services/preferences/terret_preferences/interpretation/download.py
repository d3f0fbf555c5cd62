"""Copies the service's two models into a folder, for an image or a machine with no way to the model hub.

python -m terret_preferences.interpretation.download FOLDER
"""

import shutil
import sys
from pathlib import Path

from terret.embedding import DEFAULT_MODEL, WEIGHT_FILES, find_model_file
from terret_preferences.interpretation.encoder import fetch


def download(folder: Path) -> None:
    """Fill `reader` for TERRET_READER_ENCODER, and `embedding` for TERRET_EMBEDDING_MODEL."""
    embedding = [find_model_file(DEFAULT_MODEL, names) for names in (["tokenizer.json"], WEIGHT_FILES)]
    for name, paths in {"reader": fetch(), "embedding": embedding}.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for path in paths:
            shutil.copyfile(path, folder / name / Path(path).name)


if __name__ == "__main__":
    download(Path(sys.argv[1]))
