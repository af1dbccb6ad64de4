//! The most heap that one read holds, over the size of the application's reply.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use anyhow::ensure;
use countersign_gateway::{Config, Gateway};
use secrecy::ExposeSecret;
use serde_json::json;

use crate::heap;
use crate::measure::Series;
use crate::report::{Report, Target};

/// Just over a power of two, where a buffer that doubles wastes most.
const REPLY_BYTES: usize = (8 << 20) + (256 << 10);
const ROUNDS: usize = 5;

const CONNECTOR: &str = r#"
whoami = { get = "/me", id = "id", name = "id" }
tools.list_notes = { description = "Lists notes.", list = "note" }
tools.read_note = { description = "Reads one note.", read = "note" }

[entities.note]
url = "/notes/{id}"
get = "/notes/{id}"
list = [{ get = "/notes" }]
fields.text = "text"
"#;

pub fn run(report: &mut Report) -> anyhow::Result<()> {
    let row = |id| json!({"id": id, "text": "A line.", "author": {"id": 1, "roles": [1, 2, 3]}});
    let rows =
        json!((100_000..100_000 + REPLY_BYTES / 66).map(row).collect::<Vec<_>>()).to_string();
    let long = json!({"id": 1, "text": "One line of a very long text.\n".repeat(REPLY_BYTES / 31)})
        .to_string();
    let cases = [
        ("read_memory_many_rows", "list_notes", json!({}), rows.len()),
        ("read_memory_one_long_text", "read_note", json!({"id": "1"}), long.len()),
    ];

    let listener = TcpListener::bind("127.0.0.1:0")?;
    let folder = tempfile::tempdir()?;
    let configuration = format!(
        "application = {{ connector = 'connector.toml', url = 'http://{}' }}\n\
         switches.tools_on = ['note']\n\
         policy = [{{ builtin = 'standard', settings = 'standard.toml' }}]",
        listener.local_addr()?
    );
    std::fs::write(folder.path().join("countersign.toml"), configuration)?;
    std::fs::write(folder.path().join("connector.toml"), CONNECTOR)?;
    std::fs::write(folder.path().join("standard.toml"), "fields.note.text = 'show'")?;
    std::thread::spawn(move || listener.incoming().try_for_each(|it| answer(&it?, &rows, &long)));

    let runtime = tokio::runtime::Runtime::new()?;
    let builder = Gateway::builder(Config::load(folder.path().join("countersign.toml"))?);
    let gateway = runtime.block_on(builder.state(folder.path().join("state")).open())?;
    let tokens = runtime.block_on(gateway.add_person("ann", "credential-of-ann".into()))?;
    let assistant = runtime.block_on(gateway.assistant(tokens.assistant.expose_secret()))?;

    for (key, tool, arguments, bytes) in cases {
        let read = || {
            let result = runtime.block_on(assistant.call(tool, arguments.clone()));
            ensure!(result.code().is_none() && result.text().contains("line"), "{}", result.text());
            Ok(())
        };
        read()?;
        let peaks = (0..ROUNDS).map(|_| heap::peak(read)).collect::<anyhow::Result<Vec<_>>>()?;
        let over = Series::of_bytes(&format!("`{tool}`, its peak heap"), peaks);
        let under = Series::of_bytes(&format!("`{tool}`, the reply"), [bytes; ROUNDS]);
        report.ratio(key, &over, &under, Target::AtMost(3.0));
    }
    runtime.block_on(gateway.shutdown());
    Ok(())
}

/// It announces no length, so the gateway cannot size its buffer beforehand.
fn answer(mut stream: &TcpStream, rows: &str, long: &str) -> std::io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let body = match head.first().and_then(|line| line.split(' ').nth(1)) {
        Some("/notes") => rows,
        Some("/notes/1") => long,
        _ => r#"{"id":1}"#,
    };
    stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
    stream.write_all(body.as_bytes())
}
