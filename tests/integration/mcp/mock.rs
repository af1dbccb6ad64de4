//! A scripted MCP server. `mock.py` describes the script.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use reqwest::Url;
use serde_json::{Value, json};
use tempfile::TempDir;

/// The interpreter itself, since `python3` may be a version manager's script.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let script = "import os, sys; print(os.path.realpath(sys.executable))";
    let said = Command::new("python3").args(["-ISc", script]).output().expect("python3");
    String::from_utf8(said.stdout).unwrap().trim().to_owned()
});

/// It is given as an argument, since a child may not be able to write its own script.
pub const SOURCE: &str = include_str!("mock.py");

pub struct Mock {
    folder: TempDir,
    listeners: Mutex<Vec<Child>>,
}

impl Mock {
    pub fn new(script: Value) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("script.json"), script.to_string()).unwrap();
        fs::write(folder.path().join("received.jsonl"), "").unwrap();
        Self { folder, listeners: Mutex::default() }
    }

    /// A child must be allowed to write here.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The command that runs it over stdio. It takes its credential from `MOCK_TOKEN`.
    pub fn command(&self) -> Vec<String> {
        let folder = self.folder().display().to_string();
        vec![PYTHON.clone(), "-IS".into(), "-c".into(), SOURCE.into(), folder]
    }

    /// Serves it on loopback until it is dropped. It takes its credential from `Authorization`.
    pub fn serve(&self) -> Url {
        let mut command = Command::new(&*PYTHON);
        command.args(&self.command()[1..]).arg("http");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut listeners = self.listeners.lock().unwrap();
        listeners.push(command.spawn().unwrap());
        let stdout = listeners.last_mut().unwrap().stdout.take().unwrap();
        let port = BufReader::new(stdout).lines().next().unwrap().unwrap();
        format!("http://127.0.0.1:{port}/mcp").parse().unwrap()
    }

    /// Stops serving on loopback.
    pub fn stop(&self) {
        for mut listener in self.listeners.lock().unwrap().drain(..) {
            listener.kill().unwrap();
            listener.wait().unwrap();
        }
    }

    /// Replaces one member of the script.
    pub fn set(&self, member: &str, value: Value) {
        let (path, draft) = (self.folder().join("script.json"), self.folder().join("draft.json"));
        let mut script: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        script[member] = value;
        fs::write(&draft, script.to_string()).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Every message that it got, with its `credential` and the server's `pid`.
    pub fn received(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.folder().join("received.jsonl")).unwrap();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The `name`, `arguments`, `credential` and `pid` of each call of a tool.
    pub fn calls(&self) -> Vec<Value> {
        let calls = self.received().into_iter().filter(|it| it["method"] == "tools/call");
        let summary = |it: Value| {
            let (name, arguments) = (&it["params"]["name"], &it["params"]["arguments"]);
            json!({"name": name, "arguments": arguments, "credential": it["credential"], "pid": it["pid"]})
        };
        calls.map(summary).collect()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A definition with an open schema.
pub fn tool(name: &str) -> Value {
    json!({"name": name, "description": format!("The {name} tool."), "inputSchema": {"type": "object"}})
}

/// A step that answers with prose.
pub fn text(words: &str) -> Value {
    json!({"result": {"content": [{"type": "text", "text": words}]}})
}

/// A step that answers with structured content.
pub fn structured(value: Value) -> Value {
    json!({"result": {"content": [], "structuredContent": value}})
}
