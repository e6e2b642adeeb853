"""Every error response is a JSON object with a stable `code` and a `message`."""

from collections.abc import Mapping

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from dercast.core.errors import DercastError

_STATUS_BY_CODE = {
    "unauthorized": 401,
    "forbidden_host": 403,
    "forbidden_origin": 403,
    "upload_timeout": 408,
    "limit_exceeded": 413,
    "client_disconnected": 499,
    "internal_error": 500,
    "io_error": 500,
    "model_unavailable": 500,
    "out_of_memory": 500,
    "worker_died": 500,
    "write_failed": 500,
    "queue_full": 503,
    "too_many_streams": 503,
}
"""Any other code means unusable input: 422."""
_CODE_BY_STATUS = {404: "not_found", 405: "method_not_allowed", 408: "upload_timeout", 413: "limit_exceeded"}
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_MAX_NAME_LENGTH = 40


class ErrorBody(BaseModel):
    code: str = Field(description="A stable identifier, such as `invalid_audio`.")
    message: str
    parameter: str | None = Field(description="The field at fault, if it is known.")


def build_error_response(
    error: DercastError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    """Return the response for `error`. By default, its `code` selects `status`."""
    status = status or _STATUS_BY_CODE.get(error.code, 422)
    # A message can quote a lone surrogate from an upload's JSON, which UTF-8 cannot encode.
    message = str(error).encode(errors="backslashreplace").decode()
    body = ErrorBody(code=error.code, message=message, parameter=error.parameter)
    return JSONResponse(body.model_dump(), status, headers or _HEADERS_BY_STATUS.get(status))


def install_error_handlers(app: FastAPI) -> None:
    """Answer `DercastError`, FastAPI's own errors and bugs with an `ErrorBody`."""

    @app.exception_handler(DercastError)
    async def handle_dercast_error(_: HTTPConnection, error: DercastError) -> JSONResponse:
        return build_error_response(error)

    @app.exception_handler(RequestValidationError)
    @app.exception_handler(WebSocketRequestValidationError)
    async def handle_validation_error(_: HTTPConnection, error: RequestValidationError) -> JSONResponse:
        return build_error_response(_convert_validation_error(error))

    @app.exception_handler(HTTPException)
    async def handle_http_error(_: HTTPConnection, error: HTTPException) -> JSONResponse:
        if isinstance(cause := error.__cause__, DercastError):  # FastAPI wraps errors in reading a body.
            return build_error_response(cause)
        if isinstance(cause, OSError):
            message = f"cannot store the upload: {cause.strerror}"
            return build_error_response(DercastError(message, code="write_failed"))
        code = _CODE_BY_STATUS.get(error.status_code, "invalid_request")
        status = 422 if error.status_code == 400 else error.status_code
        return build_error_response(DercastError(error.detail, code=code), status, error.headers)

    @app.exception_handler(Exception)
    async def handle_bug(_: HTTPConnection, error: Exception) -> JSONResponse:
        """Starlette raises `error` again afterwards, and uvicorn logs its traceback."""
        message = "internal error; this is a bug, and the server's log has the traceback"
        return build_error_response(DercastError(message, code="internal_error"))


def _convert_validation_error(error: RequestValidationError) -> DercastError:
    details = error.errors()[0]
    location, *path = details["loc"]
    parameter = str(path[0] if path else location)[:_MAX_NAME_LENGTH]
    if details["type"] == "missing":
        problem = "is required"
    elif details["type"] == "extra_forbidden":
        problem = "is not a parameter of this route; /openapi.json lists them"
    elif "Expected UploadFile" in details["msg"]:
        problem = f"must be an uploaded file, not a path or a URL; with curl, pass -F {parameter}=@FILE"
    else:
        problem = f"is invalid: {details['msg']}"
    return DercastError(f"`{parameter}` {problem}", code="invalid_parameter", parameter=parameter)
