use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::support::{Api, PATIENCE};

/// A client that sends and reads only what the test tells it to.
pub struct Wire(pub TcpStream);

impl Wire {
    pub async fn open(api: &Api) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        // Fixed, so that what is not read stays with the daemon.
        socket.set_recv_buffer_size(64 << 10).unwrap();
        Self(socket.connect(api.url.replace("http://", "").parse().unwrap()).await.unwrap())
    }

    /// Sends the head of a request such as `GET /healthz`. Each of the `headers` ends in CRLF.
    pub async fn request(api: &Api, line: &str, headers: &str) -> Self {
        let mut wire = Self::open(api).await;
        wire.send(head(api, line, headers)).await;
        wire
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        tokio::time::timeout(PATIENCE, self.0.write_all(bytes.as_ref())).await.unwrap().unwrap();
    }

    /// Reads no further.
    pub async fn status(&mut self) -> u16 {
        let mut start = [0; "HTTP/1.1 200".len()];
        tokio::time::timeout(PATIENCE, self.0.read_exact(&mut start)).await.unwrap().unwrap();
        str::from_utf8(&start[9..]).unwrap().parse().unwrap()
    }

    /// Also checks that the daemon ends the connection.
    pub async fn expect_refusal(mut self, status: u16, words: &str) {
        let (got, mut rest) = (self.status().await, String::new());
        tokio::time::timeout(PATIENCE, self.0.read_to_string(&mut rest)).await.unwrap().unwrap();
        assert!(got == status && rest.contains(words), "{got}{rest}");
    }
}

pub fn head(api: &Api, line: &str, headers: &str) -> String {
    let token = &api.token;
    format!("{line} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {token}\r\naccept-language: en\r\n{headers}\r\n")
}
