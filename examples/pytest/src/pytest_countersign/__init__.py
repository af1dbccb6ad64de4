"""Test an assistant or a policy against a real gateway, through `countersign policy test --serve`.

Installing this package gives every test the fixture `countersign`. Outside pytest, use `serve`.
"""

from .gateway import Gateway, Request, Serve, serve
from .parties import Assistant, Person, ToolResult
from .policy import Policy
from .process import CountersignError

__all__ = [
    "Assistant",
    "CountersignError",
    "Gateway",
    "Person",
    "Policy",
    "Request",
    "Serve",
    "ToolResult",
    "serve",
]
