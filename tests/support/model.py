"""A project as the documentation describes it, in the plainest code: no log, cache or incremental state."""

import copy
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Refused(Exception):
    """The service should refuse the call with one of these status codes."""


class Vote(NamedTuple):
    item: str
    annotator: str
    # "label", "skip", "retract" or "release".
    action: str
    classes: tuple = ()
    review: bool = False


@dataclass
class Model:
    multi_label: bool = False
    declared: list = field(default_factory=list)
    labels_per_item: int = 1
    max_skips: int = 3
    items: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    # By item, then by annotator; the reviewers share the one place None.
    votes: dict = field(default_factory=dict)
    # (item, annotator), oldest first.
    leases: list = field(default_factory=list)

    def add(self, pairs):
        items = dict(self.items)
        if any(items.setdefault(item, content) != content for item, content in pairs):
            raise Refused("ALREADY_EXISTS")
        added, self.items = len(items) - len(self.items), items
        return added

    def remove(self, ids):
        ids = set(ids)
        if ids - self.items.keys():
            raise Refused("NOT_FOUND")
        for item in ids:
            del self.items[item]
            self.votes.pop(item, None)
        self.history = [vote for vote in self.history if vote.item not in ids]
        self._end_needless_leases()
        return len(ids)

    def submit(self, votes, release_all_of=None):
        faults = {"NOT_FOUND" for vote in votes if vote.item not in self.items}
        faults |= {"INVALID_ARGUMENT" for vote in votes if not self._is_valid(vote)}
        if faults:
            raise Refused(*faults)
        for vote in votes:
            if vote.action != "retract":
                self.leases = [lease for lease in self.leases if lease != (vote.item, vote.annotator)]
            if vote.action != "release":
                self._cast(vote._replace(classes=tuple(sorted(set(vote.classes)))))
            self._end_needless_leases()
        self.leases = [lease for lease in self.leases if lease[1] != release_all_of]

    def update(self, renames=(), **settings):
        new = copy.deepcopy(self)
        for old_name, new_name in renames:
            new._rename(old_name, new_name)
        vars(new).update(settings)
        if new.declared and set(new._used_classes()) - set(new.declared):
            raise Refused("FAILED_PRECONDITION")
        new._end_needless_leases()
        vars(self).update(vars(new))

    def held(self, annotator):
        return [item for item, holder in self.leases if holder == annotator]

    def open_to(self, annotator):
        """The items that the annotator could be given besides those that it holds."""
        holders = Counter(item for item, _ in self.leases)
        return {item for item in self.unseen_by(annotator) if self._wanted(item) > holders[item]}

    def unseen_by(self, annotator):
        seen = {item for item, votes in self.votes.items() if annotator in votes}
        return self.items.keys() - seen - set(self.held(annotator))

    def classes(self):
        return list(self.declared) or self._used_classes()

    def labelled(self):
        return [item for item in self.items if self._labels(item)]

    def settled(self):
        winners = {item: self._majority(self._labels(item)) for item in self.labelled()}
        return {item: classes for item, classes in winners.items() if classes is not None}

    def picture(self):
        """What `tests.support.wire.picture` should see."""
        return {
            "items": list(self.items.items()),
            "classes": self.classes(),
            "counts": (len(self.items), len(self.labelled())),
            "history": self.history,
            "current": sorted(vote for votes in self.votes.values() for vote in votes.values()),
            "settled": self.settled(),
        }

    def _is_valid(self, vote):
        if vote.action != "label":
            return not vote.classes and not (vote.review and vote.action == "skip")
        known = not self.declared or set(vote.classes) <= set(self.declared)
        return known and (self.multi_label or len(set(vote.classes)) == 1)

    def _cast(self, vote):
        votes, place = self.votes.setdefault(vote.item, {}), None if vote.review else vote.annotator
        before = votes.pop(place, None)
        if vote.action != "retract":
            votes[place] = vote
        if votes.get(place) != before:
            self.history.append(vote)

    def _rename(self, old, new):
        if old not in self.classes():
            raise Refused("NOT_FOUND")
        self.declared = list(dict.fromkeys(new if name == old else name for name in self.declared))
        for votes in self.votes.values():
            for place, vote in votes.items():
                votes[place] = vote._replace(classes=tuple(sorted({new if n == old else n for n in vote.classes})))

    def _used_classes(self):
        return sorted({name for votes in self.votes.values() for vote in votes.values() for name in vote.classes})

    def _labels(self, item):
        votes = self.votes.get(item, {})
        if None in votes:
            return [votes[None].classes]
        return [vote.classes for vote in votes.values() if vote.action == "label"]

    def _majority(self, labels):
        counts = Counter(name for label in labels for name in label)
        if self.multi_label:
            tied = len(labels) / 2 in counts.values()
            return None if tied else tuple(sorted(name for name in counts if counts[name] > len(labels) / 2))
        best = tuple(name for name in counts if counts[name] == max(counts.values()))
        return best if len(best) == 1 else None

    def _wanted(self, item):
        votes = self.votes.get(item, {})
        skips = sum(vote.action == "skip" for vote in votes.values())
        if item not in self.items or None in votes or skips >= self.max_skips:
            return 0
        return self.labels_per_item - len(self._labels(item))

    def _end_needless_leases(self):
        self.leases = [lease for lease in self.leases if self._wanted(lease[0]) > 0]
