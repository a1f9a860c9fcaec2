"""The permission check can stop a create, so its questions are put to the evaluator too."""

import json
import subprocess

import pytest

from slipway.clouds.aws.simulator import published_statements
from slipway.services.accounts import Accounts
from tests.iam.judge import FOLDER

pytestmark = pytest.mark.iam


def check(rig, monkeypatch, statements):
    def simulate(call):
        asked = {"policy": {"Version": "2012-10-17", "Statement": statements}, "call": call.params}
        command = ["node", FOLDER / "simulate.mjs"]
        allowed = json.loads(subprocess.check_output(command, input=json.dumps(asked), text=True))
        results = [
            {"EvalActionName": action, "EvalDecision": "allowed" if action in allowed else "implicitDeny"}
            for action in call["ActionNames"]
        ]
        return {"EvaluationResults": results}

    monkeypatch.setattr(rig.aws.iam, "on_simulate_principal_policy", simulate)
    return Accounts(rig.runtime).open("sandbox-aws").check("us-east-1")


def test_the_published_policy_passes_without_a_warning(rig, monkeypatch):
    result = check(rig, monkeypatch, published_statements("aws"))
    assert (result.errors, result.warnings) == ([], [])


def test_a_policy_that_lacks_a_statement_fails(rig, monkeypatch):
    statements = [s for s in published_statements("aws") if "iam:PassRole" not in s["Action"]]
    assert check(rig, monkeypatch, statements).errors[0].endswith("may not call iam:PassRole.")
