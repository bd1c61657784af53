# Everything here needs only Python 3.11+ and make; the first target that runs builds .venv from uv.lock.
PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
SYNC := $(UV) sync --quiet --frozen --inexact --python $(PYTHON)
STUB_FOLDERS := clients/python/bisector/v1 service/bisector_service/log/v1

# The generator matches the oldest grpcio and protobuf that the package allows.
PROTOC := $(UV) tool run --quiet --python $(PYTHON) --from grpcio-tools==1.71.2 --with mypy-protobuf==3.6.0 \
	python -m grpc_tools.protoc -I proto

.PHONY: run test lint proto

run: .venv/.run ## Serve on 127.0.0.1:50051
	$(BIN)/bisector serve $(ARGS)

test: .venv/.test ## Run the tests
	$(BIN)/pytest -n 2 -m "not (label_studio or faults or deploy or languages)" $(ARGS)

proto: $(UV) ## Generate the Python stubs
	$(PROTOC) --python_out=clients/python --mypy_out=clients/python proto/bisector/v1/*.proto
	$(PROTOC) --grpc_python_out=clients/python --mypy_grpc_out=clients/python proto/bisector/v1/active_learning.proto
	$(PROTOC) --python_out=service --mypy_out=service proto/bisector_service/log/v1/*.proto

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv

.venv/.run: uv.lock | $(UV)
	$(SYNC)
	touch $@

.venv/.%: uv.lock | $(UV)
	$(SYNC) --group $*
	touch $@
