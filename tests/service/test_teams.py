"""Several people on one project: leases, skips, overlap, review and class names."""

import time

import pytest

from bisector import FailedPrecondition, InvalidArgument, NotFound


def test_an_annotator_gets_its_held_items_first(make):
    project = make()
    held = project.suggest(3, annotator="one").ids
    assert project.suggest(2, annotator="one").ids == held[:2]
    assert project.suggest(5, annotator="one").ids[:3] == held
    assert not set(project.suggest(55, annotator="two").ids) & set(held)


def test_all_leased_is_not_exhausted(make):
    project = make()
    project.suggest(60, annotator="one")
    batch = project.suggest(annotator="two")
    assert (len(batch), batch.status) == (0, "all_leased")
    project.release(["item-5"], annotator="one")
    assert project.suggest(9, annotator="two").ids == ["item-5"]
    project.release(annotator="one")
    assert len(project.suggest(60, annotator="three")) == 59


def test_an_expired_lease_frees_the_item_and_its_label_still_counts(make):
    project = make(lease_seconds=0.05)
    project.suggest(60, annotator="one")
    project.update(lease_seconds=600)
    time.sleep(0.1)
    assert len(project.suggest(60, annotator="two")) == 60
    project.label({"item-0": "a"}, annotator="one")
    assert project.labels() == {"item-0": "a"}
    assert "item-0" not in project.suggest(60, annotator="two").ids


def test_a_skipped_item_goes_to_someone_else_and_is_then_retired(make):
    project = make(max_skips=2)
    (item,) = project.suggest(annotator="one").ids
    project.skip([item], annotator="one")
    assert item not in project.suggest(5, annotator="one").ids
    assert project.suggest(annotator="two").ids == [item]
    project.skip([item], annotator="two")
    assert item not in project.suggest(60, annotator="three").ids
    assert project.progress(counts_only=True).counts.retired == 1


def test_a_retracted_item_can_be_asked_again(make):
    project = make()
    project.label({"item-0": "a", "item-1": "typo"})
    project.retract(["item-1"])
    assert project.labels() == {"item-0": "a"}
    assert list(project.info().classes) == ["a"]
    assert "item-1" in project.suggest(60).ids


def test_the_majority_trains_and_a_reviewer_settles(make):
    project = make()
    project.label({"item-0": "b"}, annotator="one")
    project.label({"item-0": "a"}, annotator="one")
    project.label({"item-0": "b"}, annotator="two")
    assert project.labels() == {}
    project.label({"item-0": "b"}, annotator="three")
    assert project.labels() == {"item-0": "b"}
    project.label({"item-0": "a"}, annotator="lead", review=True)
    project.retract(["item-0"], annotator="lead")
    assert project.labels() == {"item-0": "a"}
    project.retract(["item-0"], annotator="lead", review=True)
    assert project.labels() == {"item-0": "b"}
    assert [len(project.records(view)) for view in ("settled", "current", "history")] == [1, 3, 6]


def test_multi_label_takes_each_class_by_majority(make):
    project = make(multi_label=True)
    for annotator, classes in {"one": ["a", "b"], "two": ["b", "c"], "three": ["a", "c"]}.items():
        project.label({"item-0": classes, "item-1": []}, annotator=annotator)
    assert project.labels() == {"item-0": ["a", "b", "c"], "item-1": []}


def test_overlap_gives_an_item_to_that_many_different_annotators(make):
    project = make(labels_per_item=2)
    first = project.suggest(2, annotator="one").ids
    project.label({first[0]: "a"}, annotator="one")
    assert project.suggest(2, annotator="two").ids == first
    assert not set(project.suggest(4, annotator="three").ids) & set(first)
    assert first[0] not in project.suggest(60, annotator="one").ids


def test_the_audit_takes_its_share(make):
    reasons = [item.reason for item in make(audit_share=0.25).suggest(20)]
    assert sum("accuracy" in reason for reason in reasons) == 5


def test_classes_are_renamed_and_merged(make):
    project = make(classes=["a", "b", "c"])
    project.label({"item-0": "a", "item-1": "b", "item-2": "c"})
    project.label({"item-1": "c"}, annotator="two")
    assert list(project.update(rename={"a": "x", "c": "b"}).classes) == ["x", "b"]
    assert project.labels() == {"item-0": "x", "item-1": "b", "item-2": "b"}
    assert list(project.predict(ids=["item-3", "item-5"]).labels) == ["x", "b"]
    with pytest.raises(NotFound, match="no class 'a'"):
        project.update(rename={"a": "y"})
    with pytest.raises(FailedPrecondition, match="leaves out 'x'"):
        project.update(classes=["b", "z"])


def test_renames_apply_in_order(make):
    project = make()
    project.label({"item-0": "a", "item-1": "b", "item-2": "c"})
    project.update(rename={"a": "spare", "b": "a", "spare": "b"})
    assert project.labels() == {"item-0": "b", "item-1": "a", "item-2": "c"}


def test_a_repeated_request_is_applied_once(make):
    project = make()
    project.label({"item-0": "a"}, request_id="first")
    project.label({"item-0": "b"})
    project.label({"item-0": "a"}, request_id="first")
    assert project.labels() == {"item-0": "b"}
    with pytest.raises(InvalidArgument, match="request_id"):
        project.label({"item-0": "c"}, request_id="first")
