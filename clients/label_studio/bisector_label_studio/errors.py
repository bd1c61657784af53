"""What can go wrong between the connector and Label Studio."""


class ConnectorError(Exception):
    """A fault that ends the connector, since only a person can mend it."""


class TakenOver(ConnectorError):
    """Another connector now steers the project, so this one must leave it as it is."""


class StudioError(Exception):
    """A request to Label Studio failed. `status` is the HTTP status, or None if there was no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def refused(self) -> bool:
        """Whether Label Studio turned down this request's content, so that sending it again is of no use."""
        return self.status in (400, 403, 404)
