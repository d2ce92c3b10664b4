use signoff_channels::Service::{self, Telegram, Vk, Yandex};

#[test]
fn an_id_has_one_spelling() {
    let cases = [
        (Telegram, " +0111 ", Some("111"), false),
        (Telegram, "-1001234567890", Some("-1001234567890"), true),
        (Telegram, "@anna", None, false),
        (Telegram, "0", None, false),
        (Vk, "101", Some("101"), false),
        (Vk, "2000000001", Some("2000000001"), true),
        (Vk, "-5", None, false),
        (Vk, "id101", None, false),
        (Yandex, "Ivan@Yandex.RU", Some("ivan"), false),
        (Yandex, "Ivan@Corp.ru", Some("ivan@corp.ru"), false),
        (Yandex, "ivan@corp.ru@yandex.ru", None, false),
        (Yandex, "0/0/AB-12", Some("0/0/ab-12"), true),
        (Yandex, "0/0/", None, false),
        (Yandex, "@yandex.ru", None, false),
        (Yandex, "", None, false),
    ];
    for (service, id, canonical, is_group) in cases {
        assert_eq!((service.canonical_id(id).as_deref(), service.is_group(id)), (canonical, is_group), "{id:?}");
    }
}

#[test]
fn a_prefix_names_one_service() {
    assert_eq!(["tg", "vk", "ym"].map(Service::from_prefix), Service::ALL.map(Some));
    assert_eq!(Service::from_prefix("op"), None);
}
