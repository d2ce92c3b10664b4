//! A bare keep-alive HTTP client: a full one would take a large share of a small machine.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub struct Wire {
    socket: BufReader<TcpStream>,
    headers: String,
}

impl Wire {
    /// `header` goes with every request.
    pub async fn connect(address: &str, header: &str) -> Self {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        Self { socket: BufReader::new(socket), headers: format!("Host: {address}\r\n{header}\r\n") }
    }

    pub async fn send(&mut self, method: &str, path: &str, body: &str) {
        let request =
            format!("{method} {path} HTTP/1.1\r\n{}Content-Length: {}\r\n\r\n{body}", self.headers, body.len());
        self.socket.write_all(request.as_bytes()).await.unwrap();
    }

    /// The body of a successful response.
    pub async fn receive(&mut self) -> String {
        let (mut head, mut length) = (String::new(), 0);
        while !head.ends_with("\r\n\r\n") {
            let start = head.len();
            assert!(self.socket.read_line(&mut head).await.unwrap() > 0, "the daemon closed the connection");
            length =
                head[start..].strip_prefix("content-length:").map_or(length, |value| value.trim().parse().unwrap());
        }
        let mut body = vec![0; length];
        self.socket.read_exact(&mut body).await.unwrap();
        let body = String::from_utf8(body).unwrap();
        assert!(head.starts_with("HTTP/1.1 2"), "{head}{body}");
        body
    }

    pub async fn get(&mut self, path: &str) -> String {
        self.send("GET", path, "").await;
        self.receive().await
    }

    pub async fn post(&mut self, path: &str, body: &str) -> String {
        self.send("POST", path, body).await;
        self.receive().await
    }
}

/// The path of the approval in a response.
pub fn path_in(response: &str) -> String {
    let (_, rest) = response.split_once(r#""request_id":""#).expect("the response holds an approval");
    format!("/v1/approvals/{}", rest.split('"').next().unwrap())
}
