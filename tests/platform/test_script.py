"""The runner's script, with stand-ins for its programs."""

import subprocess

import pytest

from slipway.platform.management.script import script

STAND_INS = """
sleep() { :; }
kubectl() { echo "kubectl $3"; }
helm() { ((failures-- <= 0)); }
"""


@pytest.mark.parametrize(("failures", "succeeds"), [(0, True), (1, True), (9, False)])
def test_an_uninstall_that_loses_to_its_twin_goes_on_and_one_that_cannot_work_fails(failures, succeeds):
    text = f"failures={failures}{STAND_INS}{script([['uninstall', 'traefik', 'traefik']])}"
    done = subprocess.run(["bash", "-c", text], capture_output=True, text=True)
    assert (done.returncode == 0, "kubectl delete" in done.stdout) == (succeeds, succeeds)
