"""Takes a request through admission, auth and parsing to its handler, and the answer or the error back."""

import logging
import time

from starlette.types import ASGIApp, Receive, Scope, Send

from duetime._wire.decoding import decode
from duetime.errors import DuetimeError, Invalid, NotFound, SetupError, Unavailable
from duetime_api import metrics
from duetime_api.access import auth, privacy
from duetime_api.backend import Backend
from duetime_api.http import reading
from duetime_api.http.problems import MethodNotAllowed, send_json, send_problem
from duetime_api.routing.operations import Answer, Call, Operation
from duetime_core.owners.api_keys import Role
from duetime_core.runtime.garbage import collector

log = logging.getLogger("duetime.api")


class Endpoint:
    """The ASGI app for one path."""

    def __init__(self, backend: Backend, operations: list[Operation]) -> None:
        self._backend = backend
        self._operations = {operation.method: operation for operation in operations}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (operation := self._operations.get(scope["method"])) is None:
            allowed = ", ".join(self._operations)
            await send_problem(send, MethodNotAllowed(f"This path takes {allowed}."), {"allow": allowed})
            return
        began = time.monotonic()
        try:
            answer = await self._screened_answer(operation, scope, receive)
        except Exception as error:
            status = await _refuse(send, _as_problem(error, operation))
        else:
            status = answer.status
            await send_json(send, *answer)
        # A wait is long by request, and would pass for a slow read.
        route = operation.path + ("?wait" if b"wait=" in scope["query_string"] else "")
        metrics.requests.labels(operation.method, route, str(status)).observe(time.monotonic() - began)
        collector.check()

    async def _screened_answer(self, operation: Operation, scope: Scope, receive: Receive) -> Answer:
        headers = reading.headers_of(scope["headers"])
        caller = await _admit(self._backend, headers, operation.role)
        call = Call(self._backend, caller, scope["path_params"], headers)
        if caller.sees is None:
            return await self._answer(operation, call, scope, receive)
        try:
            status, body, answer_headers = await self._answer(operation, call, scope, receive)
        except (Unavailable, SetupError) as error:
            raise privacy.screen_outage(error, self._backend.store) from None
        return Answer(status, privacy.screen(body), answer_headers)

    async def _answer(self, operation: Operation, call: Call, scope: Scope, receive: Receive) -> Answer:
        backend = self._backend
        size = reading.declared_size(call.headers)
        if scope["path"].endswith("\n"):  # The router's pattern would overlook it.
            raise NotFound("A path may not end in a line break.")
        backend.admission.enter(size)
        body = b""
        try:
            inputs = {}
            if operation.query:
                inputs["query"] = reading.read_query(scope["query_string"], operation.query)
            elif scope["query_string"]:
                reading.read_query(scope["query_string"], None)
            if operation.body:
                body = call.body = await backend.admission.read_body(scope, receive)
                with backend.admission.working_on(len(body)):
                    answer = await operation.handler(call, body=decode(body, operation.body), **inputs)
            else:
                answer = await operation.handler(call, **inputs)
        except (NotFound, Invalid):
            if not (operation.elsewhere and (location := await operation.elsewhere(call))):
                raise
            answer = Answer(307, None, {"location": location})
        finally:
            backend.admission.leave(body)
        return answer if isinstance(answer, Answer) else Answer(200, answer)


class ForAdmins:
    """Puts an ASGI app that is no part of the JSON API behind an admin's key."""

    def __init__(self, backend: Backend, app: ASGIApp) -> None:
        self._backend, self._app = backend, app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await _admit(self._backend, dict(scope["headers"]), "admin")
        except DuetimeError as error:
            await send_problem(send, error)
        else:
            await self._app(scope, receive, send)


async def _admit(backend: Backend, headers: dict[bytes, bytes], role: Role) -> auth.Caller:
    try:
        caller = await backend.access.identify(headers)
    except SetupError as error:
        raise privacy.screen_outage(error, backend.store) from None
    auth.require(caller, role)
    return caller


async def not_found(scope: Scope, receive: Receive, send: Send) -> None:
    await send_problem(send, NotFound("There is no such route. /docs lists them."))


async def _refuse(send: Send, problem: DuetimeError) -> int:
    """Sends an error's answer, outside the frame that caught it.

    A variable for the error in that frame would make a reference cycle that keeps the request's body in
    memory.
    """
    await send_problem(send, problem)
    return problem.status


def _as_problem(error: Exception, operation: Operation) -> DuetimeError:
    if isinstance(error, SetupError):
        return Unavailable(error.detail)
    if isinstance(error, DuetimeError):
        return error
    log.error("%s %s failed.", operation.method, operation.path, exc_info=error)
    return DuetimeError("Something went wrong that should not have. The API's log has the details.")
