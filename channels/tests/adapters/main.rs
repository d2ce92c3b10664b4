//! Every adapter against its simulator, over real HTTP on loopback.

/// Makes a test for each messenger out of every `async fn(Rig)` named.
macro_rules! for_every_messenger {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use signoff_channels::Service;

            use crate::rig::Rig;

            #[tokio::test]
            async fn telegram() {
                super::$name(Rig::start(Service::Telegram).await).await;
            }

            #[tokio::test]
            async fn vk() {
                super::$name(Rig::start(Service::Vk).await).await;
            }

            #[tokio::test]
            async fn yandex() {
                super::$name(Rig::start(Service::Yandex).await).await;
            }
        }
    )+};
}

mod faults;
mod ids;
mod proxies;
mod receiving;
mod rig;
mod sending;
mod telegram;
mod vk;
mod webhook;
mod yandex;
