"""Holds plan.schema.json to the parser and to the examples: python check.py PATH/TO/retake"""

import json
import subprocess
import sys
import unittest
from pathlib import Path

from jsonschema import Draft7Validator
from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parent.parent
SCHEMA = json.loads((ROOT / "schema/plan.schema.json").read_text())
RETAKE = sys.argv.pop(1)

# A place in a plan for each mapping that the schema defines.
PLACES = {
    "subtask": "{tasks: [%s]}",
    "budget": "{budget: %s}",
    "review": "{review: %s}",
    "evaluator": "{review: {evaluators: [%s]}}",
    "arbiter": "{review: {arbiter: %s}}",
    "agent": "{agents: {a: %s}}",
    "secret": "{agents: {a: {command: x, env: {A: %s}}}}",
    "author": "{author: %s}",
}


def parsers_fields(place: str) -> list[str]:
    """The parser lists them when it meets a field that is like none."""
    plan = place % "{zzzzzzzzzzzz: 1}"
    refusal = subprocess.run([RETAKE, "validate", "-"], input=plan, capture_output=True, text=True)
    return refusal.stderr.partition("the fields here are ")[2].strip().split(", ")


class Schema(unittest.TestCase):
    def test_it_has_the_parsers_fields(self) -> None:
        self.assertCountEqual(SCHEMA["properties"], parsers_fields("%s"))
        for name, definition in SCHEMA["definitions"].items():
            if "properties" in definition:
                self.assertCountEqual(definition["properties"], parsers_fields(PLACES[name]), name)

    def test_it_accepts_the_examples(self) -> None:
        Draft7Validator.check_schema(SCHEMA)
        for file in [ROOT / "crates/cli/demo/plan.yaml", *ROOT.glob("examples/*.yaml")]:
            with self.subTest(file.name):
                Draft7Validator(SCHEMA).validate(YAML().load(file.read_text()))

    def test_it_refuses_mistakes_at_any_depth(self) -> None:
        for plan in [
            "{promt: x}",
            "{tasks: [{key: a, repo: .}]}",
            "{tasks: [{key: a, review: x}]}",
        ]:
            self.assertFalse(Draft7Validator(SCHEMA).is_valid(YAML().load(plan)), plan)


unittest.main()
