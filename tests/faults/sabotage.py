"""Ways to take a safeguard out of a replica, to show that the checker notices."""

import sys


def program(folder, sabotage):
    """A `bisector` command that calls `sabotage` first."""
    path = folder / "bisector"
    path.write_text(
        f"#!{sys.executable}\nimport runpy\nrunpy.run_path({__file__!r})[{sabotage.__name__!r}]()\n"
        "from bisector_cli.main import main\nmain()\n"
    )
    path.chmod(0o700)
    return path


def forget_request_ids():
    from bisector_service.rpc import handlers

    assert handlers._receipt
    handlers._receipt = lambda request: None


def append_whatever_the_head():
    from bisector_service.store.port import Tail
    from bisector_service.store.redis import RedisStore

    conditional = RedisStore.append

    def append(store, project, after, change):
        while isinstance(after := conditional(store, project, after, change), Tail):
            after = after.entries[-1].head
        return after

    RedisStore.append = append
