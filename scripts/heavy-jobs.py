"""Prints the jobs of the heavy workflow as JSON: a name and a pytest `-k` expression for each.

A test belongs to the first job that matches it, and the last job takes all that are left. So every
test is in exactly one job, however it is named.
"""

import json

# A CUDA stack takes about 12 GB as downloads, layers and a root file system. No job builds more
# than three, so that it fits a GitHub-hosted runner.
KEYWORDS = {
    "cuda-compilers": "test_cuda.py and (devel or source_packages)",
    "cuda-11-and-13": "test_cuda.py and (cuda11 or cuda13 or paddle or mindspore)",
    "cuda-12": "test_cuda.py",
    "audit-torch": "test_audit_of_real_packages.py and torch",
    "audit-others": "test_audit_of_real_packages.py",
    "stacks-cuda-12": "test_library_stacks.py and (cuda12 or transformers)",
    "stacks-cuda-13": "test_library_stacks.py and cuda13",
    "stacks-cpu": "test_library_stacks.py",
    "jax": "test_jax.py",
    "tensorflow": "test_tensorflow.py",
    # These need little disk, but much time.
    "faults": "test_faults.py",
    "kubernetes": "test_kubernetes.py",
    "engines": "test_dockerfile.py or test_base_image.py or test_publishing.py",
}


def jobs() -> list[dict[str, str]]:
    result, exclusions = [], []
    for name, keywords in KEYWORDS.items():
        result.append({"name": name, "keywords": " and ".join([f"({keywords})", *exclusions])})
        exclusions.append(f"not ({keywords})")
    return [*result, {"name": "others", "keywords": " and ".join(exclusions)}]


if __name__ == "__main__":
    print(json.dumps(jobs()))
