use std::process::Stdio;

use tempfile::TempDir;
use tokio::net::UnixDatagram;
use tokio::process::Command;

use crate::support::{PATIENCE, signal};

#[tokio::test]
async fn serve_reports_to_systemd_and_raises_its_open_file_limit() {
    let folder = TempDir::new().unwrap();
    let socket = UnixDatagram::bind(folder.path().join("notify")).unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -Sn 256 && exec "$0" serve --listen 127.0.0.1:0"#, env!("CARGO_BIN_EXE_signoff")]);
    command.current_dir(&folder).env("NOTIFY_SOCKET", folder.path().join("notify")).kill_on_drop(true);
    let mut daemon = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let told = async || {
        let mut message = Vec::with_capacity(256);
        tokio::time::timeout(PATIENCE, socket.recv_buf(&mut message)).await.unwrap().unwrap();
        String::from_utf8(message).unwrap()
    };
    assert_eq!(told().await, "READY=1\n");

    let limits = std::fs::read_to_string(format!("/proc/{}/limits", daemon.id().unwrap())).unwrap();
    let files: Vec<_> =
        limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap().split_whitespace().collect();
    assert_eq!(files[0], files[1]);

    signal(&daemon, "HUP").await;
    assert_eq!(told().await, "STATUS=the config was reloaded\n");
    signal(&daemon, "TERM").await;
    assert_eq!(told().await, "STOPPING=1\n");
    assert!(daemon.wait().await.unwrap().success());
}
