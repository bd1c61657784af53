"""Predict, and every other call, through the SDK and through the bare gRPC stubs."""

import itertools

import grpc
from sklearn.svm import SVC

from benchmarks.speed import pools
from benchmarks.speed.stand import duration, median_time, play, print_table, ratio, timed
from bisector.v1 import active_learning_pb2_grpc, label_pb2, project_pb2, query_pb2

_LABELS = 200


def _predict(stand, pool, labels, strategy):
    new = len(pool) // 5
    model = SVC().fit(pool.features[:labels], pool.truth[:labels])
    peer = timed(lambda: model.predict(pool.features[:new])) * len(pool) / new
    with stand.project(pool, labels, strategy=strategy) as project:
        project.predict(ids=[0])
        bare = median_time(project.info)
        rows = itertools.cycle(range(len(pool)))
        by_id = median_time(lambda: project.predict(ids=[next(rows)]))
        one = median_time(lambda: project.predict(**pool.inputs(slice(row := next(rows), row + 1))))
        whole, bulk = timed(project.predict), timed(lambda: project.predict(**pool.inputs()))
    singles = (f"{duration(seconds)} ({ratio(seconds, bare)})" for seconds in (by_id, one))
    bulks = (f"{duration(seconds)} ({ratio(peer, seconds)})" for seconds in (whole, bulk))
    return pool.name, f"`{strategy}`", f"{labels:,}", *singles, duration(peer), *bulks


def predict(stand):
    dense, texts = pools.dense(stand.size(100_000)), pools.texts(stand.size(100_000))
    cases = [
        (dense, _LABELS, "auto"),
        (dense, 1000, "auto"),
        (dense, _LABELS, "simple_margin"),
        (texts, _LABELS, "auto"),
    ]
    header = (
        "Pool",
        "Strategy",
        "Labels",
        "One id (of a bare RPC)",
        "One new item",
        "SVC",
        "Whole pool (vs SVC)",
        "As new items",
    )
    print_table("Predict", header, (_predict(stand, *case) for case in cases))


def _calls(stand, pool):
    times = {}
    with stand.project(pool, _LABELS) as project, grpc.insecure_channel(stand.replica.address) as channel:
        stub, name = active_learning_pb2_grpc.ActiveLearningStub(channel), project.name
        ask = query_pb2.SuggestQueryRequest(project=name)

        def bare_round():
            row = int(stub.SuggestQuery(ask).suggestions[0].item_id)
            label = label_pb2.Label(item_id=str(row), classes=[str(pool.truth[row])])
            stub.SubmitLabel(label_pb2.SubmitLabelRequest(project=name, labels=[label]))

        play(project, pool, 3)
        times["GetProject, bare gRPC"] = median_time(
            lambda: stub.GetProject(project_pb2.GetProjectRequest(project=name))
        )
        times["GetProject"] = median_time(project.info)
        times["ListProjects"] = median_time(stand.client.projects)
        times["CreateProject and DeleteProject"] = median_time(lambda: stand.new_project().delete(), 20)
        times["A round, bare gRPC (median)"] = median_time(bare_round, 30)
        times["A round (median)"] = sorted(play(project, pool, 31))[15]
        rows = itertools.count(_LABELS)
        times["SubmitLabel"] = median_time(lambda: project.label(pool.labels([next(rows)])), 50)
        seconds = itertools.count(600)
        times["UpdateProject"] = median_time(lambda: project.update(lease_seconds=next(seconds)), 20)
        times["ListLabels, about 300"] = median_time(project.labels, 10)
        times["ListItems, all ids"] = timed(project.ids)
        times["ListItems, all content"] = timed(project.items)
        times["GetProgress, counts"] = median_time(lambda: project.progress(counts_only=True), 20)
        times["GetProgress"] = timed(project.progress)
        times["ReviewLabels"] = timed(project.review)
        times["ExportModel"] = timed(project.export_model)
        ids = (f"new-{number}" for number in itertools.count())
        times["AddItems, one"] = median_time(lambda: project.add([next(ids)], **pool.inputs(slice(1))), 20)
        times["RemoveItems, one"] = timed(lambda: project.remove([len(pool) // 2]))
        times["SuggestQuery after that"] = timed(project.suggest)
    return times


def calls(stand):
    columns = [pools.dense(1000), pools.dense(stand.size(100_000)), pools.texts(stand.size(100_000))]
    times = [_calls(stand, pool) for pool in columns]
    rows = [(call, *(duration(column[call]) for column in times)) for call in times[0]]
    print_table("Every call", ("Call", *(pool.name for pool in columns)), rows)
