"""Simulated annotators, for projects whose ids are row numbers."""


def answer(project, truth, rows, **options):
    project.label({int(row): truth[int(row)] for row in rows}, **options)


def annotate(project, truth, count, batch=10):
    """Label `count` more suggestions, or as many as are left."""
    while count > 0 and (ids := project.suggest(min(batch, count), content=False).ids):
        answer(project, truth, ids)
        count -= len(ids)
