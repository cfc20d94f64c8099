"""Follows the advice in a finding's fix as a user would, by reading its text."""

import copy
import re

from stackbuild.check.advice import advising
from stackbuild.check.context import StackContext, validate_stack
from stackbuild.check.rules import judge_pins
from stackbuild.facts.tables import load_facts
from stackbuild.stack.yaml_reader import Document

FACTS = load_facts()


def judged(data, *, advises=False):
    document = Document("stack.yaml", data)
    context = StackContext(validate_stack(document, FACTS), FACTS, document)
    findings = judge_pins(advising(context) if advises else context)
    return [one for one in findings if one.severity != "note"]


def edits_in(fix):
    """Yield each way to follow `fix` by editing versions, as a mapping from keys to values."""
    for alternative in fix.partition(";")[0].split(", or "):
        settings = re.findall(r"\b(python|\w+\.\w+) to (\d[\w.+]*(?: or \d[\w.+]*)*)", alternative)
        requests = {
            f"pip:{n}": text for n, text in enumerate(re.findall(r"ask for (\S+)", alternative))
        }
        if len(settings) == 1 and not requests:
            key, values = settings[0]
            yield from ({key: value} for value in values.split(" or "))
        elif settings or requests:
            yield dict(settings) | requests


def edited(data, edits):
    data = copy.deepcopy(data)
    for key, value in edits.items():
        section, _, name = key.partition(".")
        if key.startswith("pip:"):
            package = re.match(r"[\w-]+", value)[0]
            pip = data["packages"]["pip"]
            pip[:] = [*(one for one in pip if not one.startswith(f"{package}=")), value]
        elif name:
            data[section][name] = value
        else:
            data[section] = value
    return data
