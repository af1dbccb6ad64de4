"""FastMCP in front of the same list: no authentication, policy, whitelist, redaction or audit."""

import os

import httpx2
from fastmcp import FastMCP

LIST = {"operationId": "list_tasks", "responses": {"200": {"description": "The tasks."}}}
DOCUMENT = {
    "openapi": "3.0.3",
    "info": {"title": "Tasks", "version": "1"},
    "paths": {"/api/v1/repos/issues/search": {"get": LIST}},
}

client = httpx2.AsyncClient(base_url=os.environ["APPLICATION_URL"], trust_env=False)
server = FastMCP.from_openapi(DOCUMENT, client=client, validate_output=False)
app = server.http_app(stateless_http=True, json_response=True)
