"""A mock of the Hugging Face hub.

The listing follows what `HfApi.model_info(files_metadata=True)` reads, in huggingface_hub's
hf_api.py: only files in Git LFS have a SHA-256.
"""

import hashlib
import json

LFS_SUFFIXES = (".safetensors", ".bin")


def publish(server, repo, files, *, revision="main"):
    """Put a commit with these files on `server`, and return its id."""
    commit = hashlib.sha1(repr(files).encode()).hexdigest()
    siblings = []
    for name, content in files.items():
        server.put(f"{repo}/resolve/{commit}/{name}", content)
        sibling = {"rfilename": name, "blobId": "0" * 40, "size": len(content)}
        if name.endswith(LFS_SUFFIXES):
            digest = hashlib.sha256(content).hexdigest()
            sibling["lfs"] = {"sha256": digest, "size": len(content), "pointerSize": 134}
        siblings.append(sibling)
    listing = json.dumps({"id": repo, "sha": commit, "siblings": siblings}).encode()
    for name in (revision, commit):
        server.put(f"api/models/{repo}/revision/{name}", listing)
    return commit
