import pytest


@pytest.fixture
def make(client, name):
    """Create a project of texts or vectors, whose ids are their row numbers."""

    def make(data, **settings):
        project = client.create_project(name, **settings)
        if isinstance(data, tuple):
            project.add(range(len(data[0])), texts=data[0], vectors=data[1])
        elif isinstance(data, list):
            project.add(range(len(data)), texts=data)
        elif data is not None:
            project.add(range(data.shape[0]), vectors=data)
        return project

    return make
