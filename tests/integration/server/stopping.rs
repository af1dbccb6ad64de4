//! Stopping loses nothing, and waits for no stranger.

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::{Served, send};
use crate::rig::{Folder, eventually};

#[tokio::test]
async fn a_running_card_is_finished_before_the_server_stops() {
    let served = Served::start().await;
    let card = served.card().await;
    served.desk.hold_writes();
    send(served.confirmation(&card).bearer_auth(&served.ann.person_token)).await;
    let Served { rig, url, stop, task, .. } = served;

    stop.send(()).unwrap();
    eventually(async || TcpStream::connect(url.trim_start_matches("http://")).await.err()).await;
    assert!(!task.is_finished());
    rig.desk.writes.add_permits(100);
    task.await.unwrap().unwrap();

    assert_eq!(rig.desk.written_ids(), [1, 2, 3]);
    let ann = rig.ann.on(&rig.replica().await.unwrap()).await;
    assert_eq!(ann.person.card(&card.id).await.unwrap().status.as_str(), "finished");
}

#[tokio::test]
async fn a_request_that_never_ends_does_not_hold_the_server() {
    let limit = "[limits]\nreply_seconds = 1";
    let served = Served::with(Folder::standard().and("countersign.toml", limit)).await;
    let mut slow = TcpStream::connect(served.url.trim_start_matches("http://")).await.unwrap();
    slow.write_all(b"GET /healthz HTTP/1.1\r\nHost: local").await.unwrap();
    send(served.get("/healthz")).await;

    served.stop.send(()).unwrap();

    eventually(async || served.task.is_finished().then_some(())).await;
}
