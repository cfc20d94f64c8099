"""Says which frameworks are a stack's own only if its packages include no other."""

from __future__ import annotations

from stackbuild.facts.tables import Facts, load_facts


def is_secondary(framework: str, facts: Facts) -> bool:
    """Return whether this is TensorFlow, unless a stack's own `facts` define it.

    Jobs of other frameworks often install it to read data. In locks of release 0.3.0 it is a plain
    package, so only locking may make it the framework: that leaves a lock's inputs as they are.
    """
    return framework == "tensorflow" and facts.framework(framework) in load_facts().frameworks
