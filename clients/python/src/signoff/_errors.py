class SignoffError(Exception):
    """The action did not run."""


class NotApproved(SignoffError):
    """The call has no approval that it can use. The text is fit to show to a model.

    `status` is `denied`, `expired`, `cancelled`, `already_used` or `arguments_changed`.
    """

    def __init__(self, message: str, status: str = "", request_id: str | None = None, comment: str | None = None):
        super().__init__(message)
        self.status = status
        self.request_id = request_id
        self.comment = comment


class Unavailable(SignoffError):
    """The daemon cannot be reached, or the reply is not its own."""


class Refused(SignoffError):
    """The daemon will not take the request; `code` is the API's, such as `unauthorized` or `invalid_field`."""

    def __init__(self, message: str, code: str = ""):
        super().__init__(message)
        self.code = code


class BadArguments(SignoffError):
    """The arguments cannot be shown to an approver as they are."""
