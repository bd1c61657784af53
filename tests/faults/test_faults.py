"""Nothing acknowledged is lost or doubled, and no item is leased twice, whatever fails.

The full form makes at least 10,000 writes through 57 faults; BISECTOR_TEST_SHORT=1 chooses the short one.
BISECTOR_TEST_SEED varies the order of the faults and the clients' choices.
"""

import os
import random

import pytest

from tests.faults import sabotage
from tests.faults.deployment import Deployment
from tests.faults.workload import Workload

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1800)]

FULL = not os.environ.get("BISECTOR_TEST_SHORT")
SEED = int(os.environ.get("BISECTOR_TEST_SEED", "0"))
# How often each fault happens, in the short form and in the full one.
FAULTS = {
    "single": {
        "kill_replica": (0, 2),
        "kill_redis": (1, 3),
        "stall_redis": (0, 1),
        "fill_redis": (1, 2),
        "cut_connections": (1, 2),
        "lose_redis_reply": (1, 4),
        "lose_service_reply": (1, 2),
        "delete_and_recreate": (1, 1),
        "kill_mid_upload": (1, 1),
        "kill_mid_index": (1, 1),
    },
    "sentinel": {
        "kill_replica": (1, 2),
        "kill_redis": (0, 2),
        "kill_redis_replica": (0, 2),
        "fail_over": (1, 3),
        "partition_then_fail_over": (1, 3),
        "fill_redis": (0, 1),
        "cut_connections": (0, 2),
        "lose_service_reply": (0, 2),
        "delete_and_recreate": (0, 1),
        "kill_mid_upload": (0, 1),
    },
    "cluster": {
        "kill_replica": (0, 2),
        "kill_redis": (1, 3),
        "move_slot": (2, 6),
        "fill_redis": (0, 1),
        "cut_connections": (0, 2),
        "lose_service_reply": (0, 2),
        "delete_and_recreate": (0, 1),
        "kill_mid_upload": (0, 1),
        "kill_mid_index": (0, 1),
    },
}


def violations(deployment, faults, writes):
    """Spread the faults over at least this many writes, and check what each replica holds afterwards."""
    step = writes // (len(faults) + 1) + 1
    with Workload(deployment.addresses, SEED).running() as workload:
        history = workload.history
        for number, fault in enumerate([*faults, None], 1):
            # Writes get through between any two faults, so the service has healed each time.
            workload.wait_for(max(number * step, history.writes + 20))
            if fault and not history.surprises:
                getattr(deployment, fault)()
    deployment.finish()
    print(f"\n{history.writes:,} acknowledged writes and {len(history.holds):,} leased items; {len(faults)} faults")
    first, second = map(history.violations, deployment.pictures())
    return first | second


@pytest.mark.parametrize("kind", FAULTS)
def test_no_fault_breaks_a_guarantee(kind, tmp_path):
    faults = [fault for fault, times in FAULTS[kind].items() for _ in range(times[FULL])]
    random.Random(SEED).shuffle(faults)
    with Deployment(kind, tmp_path, SEED) as deployment:
        assert violations(deployment, faults, 3400 if FULL else 300) == {}


@pytest.mark.parametrize(
    ("removal", "violation"),
    [(sabotage.forget_request_ids, "applied twice"), (sabotage.lease_without_looking_again, "leased twice")],
)
def test_the_checker_notices_a_missing_safeguard(removal, violation, tmp_path):
    with Deployment("single", tmp_path, SEED, program=sabotage.program(tmp_path, removal)) as deployment:
        assert violation in violations(deployment, ["lose_redis_reply"], 300)


def test_the_checker_notices_writes_that_no_replica_confirmed(tmp_path):
    with Deployment("sentinel", tmp_path, SEED, "--redis-replicas", 0) as deployment:
        assert "lost" in violations(deployment, ["partition_then_fail_over"], 100)
