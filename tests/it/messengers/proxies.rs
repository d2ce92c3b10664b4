//! A simulator takes requests in a proxy's form too, so here it stands for the proxy and all behind it.

use serde_json::json;
use signoff_channels::Service::{Telegram, Vk, Yandex};
use signoff_channels::sim::WebhookReceiver;

use crate::support::{Bot, Setup, eventually};

#[tokio::test]
async fn on_the_real_binary_each_channel_takes_its_own_proxy_or_none() {
    for service in [Telegram, Yandex] {
        let (proxied, direct) = (Bot::start(service).await, Bot::start(Vk).await);
        let (blocked, hook_proxy) = (WebhookReceiver::start().await, WebhookReceiver::start().await);
        let origin = |receiver: &WebhookReceiver| receiver.url().replace("/hook", "");
        let chats = [proxied.private(1), direct.private(1)];
        let notify = [
            proxied.entry(Some(&chats[0]), "proxy_env: BOT_PROXY").replace(&proxied.api_url(), &origin(&blocked)),
            direct.entry(Some(&chats[1]), ""),
            format!("{{ type: webhook, url: \"{}\", proxy_env: HOOK_PROXY }}", blocked.url()),
        ];
        let setup = Setup::new(format!("approval: {{ operator_notify: [{}] }}", notify.join(", ")));
        let setup = setup.variable("BOT_PROXY", &proxied.api_url()).variable("HOOK_PROXY", &origin(&hook_proxy));
        let daemon = setup.bot(&proxied).bot(&direct).spawn().await;

        let agent = daemon.api("agent");
        for chat in &chats {
            let approval = agent.ask(json!({"tool": "refund"})).await;
            chat.approve(&chat.card(&approval).await);
            assert_eq!(agent.closed(&approval).await["decision"]["approver"], chat.who());
        }
        assert_eq!(eventually("a post", async || hook_proxy.requests().pop()).await.path, blocked.url());
        assert_eq!(blocked.requests(), []);
    }
}
