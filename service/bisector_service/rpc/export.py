"""The file that `ExportModel` streams."""

from bisector_core.model_file import ModelFile, Schema
from bisector_service.projects.call import Call
from bisector_service.projects.project import Project
from bisector_service.rpc.queries import require_labels


def export_model(project: Project, call: Call) -> bytes:
    with project.view(call, require_labels) as view:
        arrays = view.learner.fitted(call.budget)
        # Some arrays are views of buffers that the learner goes on to change.
        return ModelFile(view.settings, Schema.of(view.items.pool.inputs), view.labels.classes, arrays).to_bytes()
