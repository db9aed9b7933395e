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
    "check": "{checks: [{command: x, <<: %s}]}",
    "notify": "{notify: %s}",
    "pull_request": "{pull_request: %s}",
    "sandbox": "{sandbox: %s}",
    "budget": "{budget: %s}",
    "review": "{review: %s}",
    "evaluator": "{review: {evaluators: [%s]}}",
    "arbiter": "{review: {arbiter: %s}}",
    "agent": "{agents: {a: %s}}",
    "price": "{agents: {a: {command: x, price: %s}}}",
    "secret": "{agents: {a: {command: x, env: {A: %s}}}}",
    "author": "{author: %s}",
}


def validate(plan: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([RETAKE, "validate", "-"], input=plan, capture_output=True, text=True)


def parsers_fields(place: str) -> list[str]:
    """The parser lists them when it meets a field that is like none."""
    refusal = validate(place % "{zzzzzzzzzzzz: 1}")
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

    def test_it_agrees_with_the_parser_on_checks_and_conflicts(self) -> None:
        for settings, is_valid in [
            ("checks: make", True),
            ("checks: [make, {command: lint}, {command: e2e, exclusive: true}]", True),
            ("checks: {command: make}", False),
            ("checks: [{exclusive: true}]", False),
            ("checks: [{command: make, exclusive: maybe}]", False),
            ("checks: [{command: make, alone: true}]", False),
            ("check_timeout: 10m, confirm_checks: false", True),
            ("check_timeout: [10m]", False),
            ("confirm_checks: twice", False),
            ("conflict_review: none", True),
            ("conflict_review: {evaluators: [a, b], arbiter: majority}", True),
            ("conflict_review: heavy", False),
            ("format: [], protect: []", True),
            ("format: [{command: tidy}]", False),
            ("protect: {tests: true}", False),
        ]:
            task = f"{{key: a, prompt: p, {settings}}}"
            for plan in [task, PLACES["subtask"] % task]:
                with self.subTest(plan):
                    by_schema = Draft7Validator(SCHEMA).is_valid(YAML().load(plan))
                    by_parser = validate(plan).returncode == 0
                    self.assertEqual((by_schema, by_parser), (is_valid, is_valid))

    def test_it_refuses_mistakes_at_any_depth(self) -> None:
        for plan in [
            "{promt: x}",
            "{tasks: [{key: a, repo: .}]}",
            "{tasks: [{key: a, review: x}]}",
        ]:
            self.assertFalse(Draft7Validator(SCHEMA).is_valid(YAML().load(plan)), plan)


unittest.main()
