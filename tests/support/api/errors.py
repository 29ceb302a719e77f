"""Errors in the service's form."""

TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    408: "timeout_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def error_body(status, message, type=None, error_code=None):
    error = {"type": type or TYPES.get(status, "api_error"), "message": message}
    if error_code:
        error["details"] = {"error_code": error_code}
    return {"type": "error", "error": error}


class Rejection(Exception):
    """The service would refuse this request."""

    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status
        self.body = error_body(status, message)


class TooLong(Rejection):
    def __init__(self, tokens, window):
        super().__init__(f"prompt is too long: {tokens} tokens > {window} maximum")
        self.llama_body = {
            "error": {
                "code": 400,
                "type": "exceed_context_size_error",
                "message": f"request ({tokens} tokens) exceeds the available context size ({window} tokens)",
                "n_prompt_tokens": tokens,
                "n_ctx": window,
            }
        }
