"""Building the prefilter's index in a child process, as FAISS and torch can hang or crash when they share one."""

import pickle
import subprocess
import sys

from transrec.core.errors import TrainingFailed
from transrec.serving.index import Index, Trial


def build_index_apart(trial: Trial) -> Index | None:
    # Not multiprocessing: it would import the parent's main module again, and with it perhaps torch.
    child = subprocess.run([sys.executable, "-P", "-m", __name__], input=pickle.dumps(trial), capture_output=True)
    if child.returncode:
        cause = child.stderr.decode().strip().rpartition("\n")[2] or f"it ended with status {child.returncode}"
        raise TrainingFailed(f"The item index could not be built: {cause}")
    return pickle.loads(child.stdout)


if __name__ == "__main__":
    from transrec.serving.indexing import build_index

    pickle.dump(build_index(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
