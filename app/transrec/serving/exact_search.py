"""Exact search for many probes at once, on the GPUs where faiss-gpu finds any."""

# FAISS's type stubs lack the forms that its Python wrappers add.
# mypy: disable-error-code="attr-defined, call-arg, arg-type"

import faiss


def has_gpu() -> bool:
    return faiss.get_num_gpus() > 0


def exact_index(width: int) -> faiss.Index:
    index = faiss.IndexFlatL2(width)
    return faiss.index_cpu_to_all_gpus(index) if has_gpu() else index
