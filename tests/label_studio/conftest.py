import pytest

from tests.support.label_studio import LabelStudio


@pytest.fixture(scope="session")
def studio():
    with LabelStudio() as studio:
        yield studio


@pytest.fixture(scope="session")
def people(studio):
    return [studio.sign_up(f"annotator{number}") for number in (1, 2, 3)]
