"""An exception as a gRPC status."""

import logging
import secrets

import grpc
from google.rpc import error_details_pb2, status_pb2

from bisector_core.errors import Interrupted, Unsolvable
from bisector_service import metrics
from bisector_service.errors import DeadlineExceeded, FailedPrecondition, ResourceExhausted, ServiceError

log = logging.getLogger(__name__)

# The message travels twice, once percent-encoded, and clients drop trailers of more than 8 KiB.
_MESSAGE_BYTES = 1200


class _Internal(ServiceError):
    code = "INTERNAL"


def fail(context: grpc.ServicerContext, method: str, error: Exception) -> grpc.StatusCode:
    """Give the call the status that stands for `error`, and return its code."""
    refusal = _as_refusal(method, error)
    if refusal.reason == "OVERLOADED":
        metrics.RPC_OVERLOADS.inc()
    code = grpc.StatusCode[refusal.code]
    message = str(refusal).encode(errors="replace")[:_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=refusal.reason, domain="bisector"))
    trailers: list[tuple[str, str | bytes]] = [("bisector-reason", refusal.reason)]
    if refusal.field:
        violation = {"field": refusal.field, "description": message}
        status.details.add().Pack(error_details_pb2.BadRequest(field_violations=[violation]))
        trailers.append(("bisector-field", refusal.field))
    context.set_code(code)
    context.set_details(message)
    context.set_trailing_metadata((*trailers, ("grpc-status-details-bin", status.SerializeToString())))
    return code


def _as_refusal(method: str, error: Exception) -> ServiceError:
    match error:
        case ServiceError():
            return error
        case Unsolvable():
            return FailedPrecondition("UNSOLVABLE", str(error))
        case Interrupted():
            return DeadlineExceeded("DEADLINE_EXCEEDED", "the call ran out of time before it had an answer")
    incident = secrets.token_hex(6)
    log.error("call_failed", exc_info=error, extra={"method": method, "incident": incident})
    if isinstance(error, MemoryError):
        return ResourceExhausted("OUT_OF_MEMORY", "the replica has too little memory for this call")
    return _Internal("INTERNAL", f"the service failed; its log has the trace under incident {incident}")
