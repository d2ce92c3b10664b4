use signoff_channels::Error;
use signoff_channels::sim::WebhookReceiver;
use signoff_channels::webhook::{Webhook, WebhookConnection};
use tokio::net::TcpListener;

use crate::rig::{assert_permanent, assert_setup, assert_temporary};

const BODY: &str = r#"{"type":"approval.requested"}"#;

fn connection(url: &str) -> WebhookConnection {
    WebhookConnection { url: format!("{url}/private-path?key=private-query"), token: None, secret: None, proxy: None }
}

async fn post(connection: WebhookConnection) -> Result<(), Error> {
    Webhook::new(connection)?.post("msg_1", 1_800_000_000, BODY.into()).await
}

#[tokio::test]
async fn a_post_is_signed_as_standard_webhooks_says() {
    let receiver = WebhookReceiver::start().await;
    // The last one is the same key as plain text.
    let key: String = (0..32).map(char::from).collect();
    let encoded = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
    for secret in [encoded, encoded.trim_end_matches('='), &key] {
        let (token, secret) = (Some("ops-token".into()), Some(secret.into()));
        post(WebhookConnection { token, secret, ..connection(&receiver.url()) }).await.unwrap();
    }
    for request in receiver.wait_for(|requests| requests.len() == 3).await {
        assert_eq!((request.path.as_str(), request.body.as_str()), ("/hook/private-path?key=private-query", BODY));
        for (name, value) in [
            ("content-type", "application/json"),
            ("authorization", "Bearer ops-token"),
            ("webhook-id", "msg_1"),
            ("webhook-timestamp", "1800000000"),
            ("webhook-signature", "v1,nWtZYULXpp+uaOccsdK/CXHXowdGH3qE+a9kS/bT3YM="),
        ] {
            assert_eq!(request.headers[name], value);
        }
    }
}

#[tokio::test]
async fn without_secrets_a_post_has_only_its_id_and_time() {
    let receiver = WebhookReceiver::start().await;
    post(connection(&receiver.url())).await.unwrap();
    let headers = &receiver.requests()[0].headers;
    let present = ["webhook-id", "webhook-timestamp", "webhook-signature", "authorization"];
    assert_eq!(present.map(|name| headers.contains_key(name)), [true, true, false, false]);
}

#[tokio::test]
async fn the_status_decides_what_happens_next() {
    type Check = fn(Result<(), Error>, &str);
    let cases: [(&[u16], Check); 4] = [
        (&[200, 202, 204], |result, _| assert_eq!(result, Ok(()))),
        (&[301, 307, 400, 404, 410], assert_permanent),
        (&[401, 403], assert_setup),
        (&[408, 429, 500, 503], assert_temporary),
    ];
    for (statuses, check) in cases {
        for &status in statuses {
            let receiver = WebhookReceiver::start().await;
            receiver.set_status(status);
            let result = post(connection(&receiver.url())).await;
            assert!(!format!("{result:?}").contains("private"), "{result:?}");
            check(result, &status.to_string());
            assert_eq!(receiver.requests().len(), 1, "nothing is followed or retried");
        }
    }
}

#[tokio::test]
async fn a_silent_or_broken_endpoint_is_temporary_and_its_path_stays_private() {
    for (hangs, cause) in [(false, "connection"), (true, "did not answer")] {
        let endpoint = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let call = tokio::spawn(post(connection(&format!("http://{}", endpoint.local_addr().unwrap()))));
        let (socket, _) = endpoint.accept().await.unwrap();
        socket.readable().await.unwrap();
        let _open = hangs.then_some(socket).inspect(|_| tokio::time::pause());
        let result = call.await.unwrap();
        assert!(!format!("{result:?}").contains("private"), "{result:?}");
        assert_temporary(result, cause);
    }
}

#[tokio::test]
async fn bad_settings_are_refused_without_being_shown() {
    let receiver = WebhookReceiver::start().await;
    let good = || connection(&receiver.url());
    for (connection, advice) in [
        (connection("not a url"), "http://"),
        (WebhookConnection { secret: Some("whsec_private!".into()), ..good() }, "base64"),
        (WebhookConnection { secret: Some("".into()), ..good() }, "empty"),
        (WebhookConnection { token: Some("private\n".into()), ..good() }, "token"),
    ] {
        let result = Webhook::new(connection.clone());
        assert!(!format!("{connection:?} {result:?}").contains("private"));
        assert_setup(result, advice);
    }
    let webhook = Webhook::new(WebhookConnection { token: Some("private".into()), ..good() }).unwrap();
    assert!(!format!("{webhook:?}").contains("private"));
}
