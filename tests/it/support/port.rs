use std::net::Ipv4Addr;

use tokio::net::TcpSocket;

/// A port that the system gives to nobody else while its server is down, and that refuses connections meanwhile.
///
/// The socket never listens, so a server that sets `SO_REUSEADDR` too can bind beside it.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self(socket)
    }

    pub fn number(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }
}
