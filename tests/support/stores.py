"""Short ways to drive a store in a test. The project is `p`."""

from contextlib import closing, contextmanager

from bisector_service.errors import Unavailable
from bisector_service.store import open_store
from bisector_service.store.port import Change
from tests.support.redis import eventually


@contextmanager
def started(url, project="p", **options):
    """The store at a Redis URL, in which the project exists."""
    # A short timeout can run out while a replica joins, or on a busy machine.
    with closing(eventually(lambda: open_store(redis=url, **options), ignoring=Unavailable)) as store:
        eventually(lambda: [store.create(project, b"created")], ignoring=Unavailable)
        yield store


def append(store, data=b"event", **rest):
    return store.append("p", store.read("p", None).entries[-1].head, Change(data, **rest))


def events(store):
    return [entry.data for entry in store.read("p", None).entries]


def exercise(store):
    """Use every operation."""
    store.ping()
    store.create("p", b"created")
    for name in "ab":
        store.put_blob("p", name, name.encode())
    store.confirm("p", append(store, keep=["a"], drop=["b"], trim_before=2))
    assert (events(store), store.get_blob("p", "a"), store.projects()) == ([b"event"], b"a", ["p"])
    assert store.install("p", 1, [b"restored"], [], replace=True)
    store.delete("p", b"request")
