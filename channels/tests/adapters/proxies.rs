//! Each channel goes through its own proxy, or through none.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use signoff_channels::Messenger;
use signoff_channels::sim::Call;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::rig::{Rig, card, texts, to};

const CREDENTIALS: &str = "me:proxy-password";

for_every_messenger!(polls_and_sends_take_the_channels_proxy, a_refusing_proxy_is_not_bypassed);

async fn polls_and_sends_take_the_channels_proxy(rig: Rig) {
    for scheme in ["http", "socks5", "socks5h"] {
        let proxy = Proxy::start(scheme, &rig).await;
        let bot = proxy.adapter(&rig, CREDENTIALS);
        let position = bot.poll(None, Duration::ZERO).await.unwrap().position;
        rig.sim.say(&rig.anna, &rig.anna, scheme);

        let before = proxy.bytes();
        assert_eq!(texts(&bot.poll(Some(&position), Duration::ZERO).await.unwrap()), [scheme]);
        let after_poll = proxy.bytes();
        bot.send(&to(&rig.anna), &card()).await.unwrap();
        let after_send = proxy.bytes();
        rig.card(&rig.anna).await;
        assert!(before < after_poll && after_poll < after_send, "{scheme}");
        assert_eq!(proxy.bytes(), after_send, "the other channel goes direct");
    }
}

async fn a_refusing_proxy_is_not_bypassed(rig: Rig) {
    for scheme in ["http", "socks5"] {
        let proxy = Proxy::start(scheme, &rig).await;
        let error = proxy.adapter(&rig, "me:wrong-password").send(&to(&rig.anna), &card()).await.unwrap_err();
        let text = format!("{error:?}");
        assert!(!text.contains("wrong-password") && !text.contains("simulated"), "{text}");
        assert_eq!(rig.sim.calls(Call::Send), 0);
    }
}

/// The environment belongs to the whole process, so the check runs in a child.
#[tokio::test]
async fn loopback_ignores_the_environments_proxy() {
    let proxy = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    proxy.set_nonblocking(true).unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let child = tokio::process::Command::new(std::env::current_exe().unwrap())
        .arg("a_message_says_who_wrote_what_where")
        .envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &url)))
        .envs(["NO_PROXY", "no_proxy"].map(|name| (name, "")))
        .output();
    let report = String::from_utf8(child.await.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 3 passed"), "{report}");
    assert_eq!(proxy.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
}

/// Asks for a password, and connects to one simulator and nowhere else.
struct Proxy {
    scheme: &'static str,
    address: SocketAddr,
    bytes_to_client: Arc<AtomicUsize>,
}

impl Proxy {
    async fn start(scheme: &'static str, rig: &Rig) -> Self {
        let target: SocketAddr = rig.sim.api_url().trim_start_matches("http://").parse().unwrap();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let proxy = Self { scheme, address: listener.local_addr().unwrap(), bytes_to_client: Arc::default() };
        let counter = Arc::clone(&proxy.bytes_to_client);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(BufReader::new(client), scheme, target, Arc::clone(&counter)));
            }
        });
        proxy
    }

    fn adapter(&self, rig: &Rig, credentials: &str) -> Arc<dyn Messenger> {
        rig.open(|connection| {
            connection.proxy = Some(format!("{}://{credentials}@{}", self.scheme, self.address).into())
        })
    }

    fn bytes(&self) -> usize {
        self.bytes_to_client.load(Ordering::SeqCst)
    }
}

type Client = BufReader<TcpStream>;

async fn serve(mut client: Client, scheme: &str, target: SocketAddr, counter: Arc<AtomicUsize>) -> io::Result<()> {
    let admitted = if scheme == "http" { admit_http(&mut client).await? } else { admit_socks(&mut client).await? };
    let Some(already_read) = admitted else { return Ok(()) };
    let mut server = TcpStream::connect(target).await?;
    server.write_all(already_read.as_bytes()).await?;
    let (mut up, mut down) = ([0; 4096], [0; 4096]);
    loop {
        tokio::select! {
            read = client.read(&mut up) => match read? {
                0 => return Ok(()),
                length => server.write_all(&up[..length]).await?,
            },
            read = server.read(&mut down) => match read? {
                0 => return Ok(()),
                length => {
                    counter.fetch_add(length, Ordering::SeqCst);
                    client.write_all(&down[..length]).await?;
                }
            },
        }
    }
}

/// A refusal echoes the request, as careless proxies do.
async fn admit_http(client: &mut Client) -> io::Result<Option<String>> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > 2 {}
    if head.contains(&STANDARD.encode(CREDENTIALS)) {
        return Ok(Some(head));
    }
    let page = format!("HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: {}\r\n\r\n{head}", head.len());
    client.write_all(page.as_bytes()).await?;
    io::copy(client, &mut io::sink()).await?;
    Ok(None)
}

async fn admit_socks(client: &mut Client) -> io::Result<Option<String>> {
    const BY_PASSWORD: u8 = 2;
    const BY_NAME: u8 = 3;
    let (_version, _methods) = (client.read_u8().await?, counted(client).await?);
    client.write_all(&[5, BY_PASSWORD]).await?;
    let (_version, login, password) = (client.read_u8().await?, counted(client).await?, counted(client).await?);
    let is_known = [login, password].join(&b':') == CREDENTIALS.as_bytes();
    client.write_all(&[1, u8::from(!is_known)]).await?;
    if !is_known {
        return Ok(None);
    }
    match client.read_u32().await?.to_be_bytes() {
        [.., BY_NAME] => drop(counted(client).await?),
        _ => drop(client.read_u32().await?),
    }
    let _port = client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(Some(String::new()))
}

/// Reads a length byte and that many more.
async fn counted(client: &mut Client) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}
