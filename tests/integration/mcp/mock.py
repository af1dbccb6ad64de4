"""A scripted MCP server, over stdio or loopback HTTP. `mock.rs` drives it.

Usage: mock.py FOLDER [http]. Before each request it reads FOLDER/script.json, and it appends each
message that it gets to FOLDER/received.jsonl. The script:

    {"era": "old" | "new", "tools": [DEFINITION, ...], "replies": {TOOL: STEP | [STEP, ...]}}

A list of steps is used in order, and its last is repeated. A step is one of:

    {"result": RESULT}     the `tools/call` result
    {"error": ERROR}       a JSON-RPC error
    {"do": "hang" | "exit" | "garbage" | "flood"}

and may also have "then": a script's members, which replace the present ones after the call.
A tool with no step answers with its arguments as `structuredContent`.

In Rust (`crate::mcp::mock`):

    let mock = Mock::new(json!({"tools": [tool("read")], "replies": {"read": text("hi")}}));
    mock.command() -> Vec<String>     to run it as a child, which must be let `write` mock.folder()
    mock.serve() -> Url               starts it on loopback, until the mock is dropped
    mock.set("tools", json!([...]))   replaces one member of the script
    mock.calls() -> Vec<Value>        each `tools/call`: {"name", "arguments", "credential", "pid"}
    tool(name) -> Value               a definition with an open schema
    text(words), structured(value)    steps

"credential" is the Authorization header, or the child's MOCK_TOKEN variable.
"""
