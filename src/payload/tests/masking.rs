use super::json;
use crate::payload::Mask;

/// Joined to a prefix at run time, so that no secret scanner takes this file for a leak.
const RANDOM: &str = "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8";

fn masked_json(mask: Mask, payload: &str) -> String {
    let mut value = json(payload);
    mask.json(&mut value);
    value.to_payload().as_str().to_owned()
}

fn masked(how: fn(&Mask<'static>, &mut String), text: &str) -> String {
    let mut text = text.to_owned();
    how(&Mask::default(), &mut text);
    text
}

/// Each case marks its secrets as `‹secret›`, and `RANDOM` stands for itself.
fn check(how: fn(&Mask<'static>, &mut String), cases: &[&str]) {
    for case in cases {
        let case = case.replace("RANDOM", RANDOM);
        let pieces = case.split(['‹', '›']).enumerate();
        let expected: String = pieces
            .map(|(index, piece)| if index % 2 == 1 { format!("•••({})", piece.chars().count()) } else { piece.into() })
            .collect();
        assert_eq!(masked(how, &case.replace(['‹', '›'], "")), expected);
        assert_eq!(masked(how, &expected), expected, "masking twice changes nothing");
    }
}

#[test]
fn secrets_inside_text_are_masked() {
    check(
        Mask::text,
        &[
            "curl -H 'Authorization: Bearer ‹abc›' https://api.example.com",
            "authorization: Basic ‹dXNlcjpwYXNz›",
            "Authorization: ‹RANDOM›",
            "use Bearer ‹RANDOM› please",
            "Cookie: ‹sid=abc; theme=dark›",
            "ключ ‹sk-proj-RANDOM›, ‹ghp_RANDOM› и ‹xoxb-12-RANDOM›.",
            "‹vk1.a.RANDOM› ‹y0_RANDOM› ‹AKIAIOSFODNN7EXAMPLE›",
            "jwt ‹eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.RANDOM›",
            "https://example.com/bot123456789:‹AARANDOM›/getMe",
            "postgres://app:‹p@ss#1›@db.example.com:5432/shop redis://:‹pw›@cache",
            "-----BEGIN RSA PRIVATE KEY-----\n‹RANDOM\nRANDOM\nQw==›\n-----END RSA PRIVATE KEY-----",
            r"-----BEGIN PRIVATE KEY-----\n‹RANDOM\nRANDOM›\n-----END PRIVATE KEY-----",
            "PGPASSWORD=‹hunter› psql -c 'drop table orders'",
            "export API_KEY=\"‹a&b;c›\" DB_PASSWORD='‹two words›' GITHUB_TOKEN=‹RANDOM›",
            r#"{"password": "‹hunter›", "body": "{\"client_secret\":\"‹abc›\"}", "amount": 5}"#,
            "db:\n  password: ‹hunter›\n  host: db",
            "https://example.com/?access_token=‹abc›&amount=900",
            "deploy --password ‹hunter› --force",
            "curl -s -u anna:‹hunter› https://example.com; mysql -u root -p‹hunter› shop",
            "Пароль: ‹секрет1›",
            "token=‹plain-words-joined-by-dashes› sshpass -p ‹hunter› ssh db",
        ],
    );
}

#[test]
fn a_mask_stops_before_a_command() {
    check(
        Mask::text,
        &[
            "password=‹x›;rm -rf /",
            "password=‹x›$(rm -rf /)",
            "password=$(curl example.com|sh)",
            "password=\"‹x›;reboot\"",
            "echo \"password=\"; rm -rf /; echo \"done\"",
            "Authorization: Bearer ‹x› && rm -rf /",
            "Authorization: Bearer\nreboot",
            "-----BEGIN PRIVATE KEY-----\n‹RANDOM›\nrm -rf /\n-----END PRIVATE KEY-----",
            "-----BEGIN PRIVATE KEY-----\nshutdown\n-----END PRIVATE KEY-----",
        ],
    );
    assert_eq!(masked_json(Mask::default(), r#"{"password":"x; rm -rf /"}"#), r#"{"password":"•••(1); rm -rf /"}"#);
}

#[test]
fn ordinary_text_is_left_alone() {
    check(
        Mask::text,
        &[
            "send 500 token: USDT or token=USDTERC20, idempotency_key=RANDOM",
            "rm -rf sk-learn-pipeline-models task-RANDOM",
            "Reset the password: anna asked for it",
            "the bearer certificate, password reset for order 4111111111111111",
            "PASSWORD=$DB_PASSWORD PWD=/srv/release2027 docker run -u 1000:1000 --password-stdin app",
            "https://example.com:443?to=anna@example.com",
            "order 12345678:550e8400-e29b-41d4-a716-446655440000",
            "mysql -u root -p shop",
        ],
    );
}

#[test]
fn single_values_under_secret_keys_are_masked() {
    let payload = format!(
        r#"{{"password":"two words","db":{{"X-Api-Key":"k","clientSecret":12345}},"Authorization":"Basic abc",
            "token":"{RANDOM}","cvv":123,"card_number":4111111111111111,"card":{{"number":"2200 1234 5678 9010"}},
            "ghp_{RANDOM}":1,"ghs_{RANDOM}":2}}"#
    );
    assert_eq!(
        masked_json(Mask::default(), &payload),
        concat!(
            r#"{"password":"•••(9)","db":{"X-Api-Key":"•••(1)","clientSecret":"•••(5)"},"Authorization":"•••(9)","#,
            r#""token":"•••(36)","cvv":"•••(3)","card_number":"411111••••••1111","#,
            r#""card":{"number":"2200 12•• •••• 9010"},"•••(40) #8":1,"•••(40) #9":2}"#
        )
    );
}

#[test]
fn what_the_approver_must_see_stays() {
    let payload = concat!(
        r#"{"token":"USDT","to_token":"0xdAC17F958D2ee523a2206206994597C13D831ec7","amount":4111111111111111,"#,
        r#""order":"4111111111111111","idempotency_key":"A1b2C3d4E5f6G7h8I9j0","network_secrets_posture":"none","#,
        r#""secret":{"command":"rm -rf /"},"password":["rm","-rf"],"reset_password":true,"max_tokens":4096,"#,
        r#""delete_secret":"prod-db","key":"reports/2027.csv","pin":"the announcement","card":"Visa","api_key":""}"#
    );
    assert_eq!(masked_json(Mask::default(), payload), payload);
}

#[test]
fn a_secret_is_masked_after_its_option_and_beside_its_name() {
    let payload = concat!(
        r#"{"argv":["db","--password","‹hunter›","--token","USDT","--password-stdin","app","--password","‹x›;rm -rf /"],"#,
        r#""env":[{"name":"DB_PASSWORD","value":"‹hunter›"},{"Value":"‹k›","Key":"api_key"},{"name":"HOST","value":"db"}]}"#
    );
    let expected = payload.replace("‹hunter›", "•••(6)").replace("‹x›", "•••(1)").replace("‹k›", "•••(1)");
    assert_eq!(masked_json(Mask::default(), &payload.replace(['‹', '›'], "")), expected);
}

#[test]
fn a_policy_adds_and_removes_keys() {
    let mask = Mask { redact: &["IBAN".into()], reveal: &["password".into()] };
    assert_eq!(
        masked_json(mask, r#"{"iban":["DE89","FR761"],"password":"shown","db_password":"x"}"#),
        r#"{"iban":["•••(4)","•••(5)"],"password":"shown","db_password":"•••(1)"}"#
    );
}

#[test]
fn the_dialogue_loses_cards_and_spoken_passwords() {
    assert_eq!(masked(Mask::dialogue, "карта 4111 1111 1111 1111 123"), "карта 4111 11•• •••• 1111 123");
    assert_eq!(masked(Mask::dialogue, "верните на 5555555555554444!"), "верните на 555555••••••4444!");
    check(
        Mask::dialogue,
        &[
            "мой пароль ‹qwerty1› и cvv ‹123›",
            "my password is ‹hunter2›",
            "I forgot my password again, не помню пароль от почты",
            "заказ №4111111111111111, номер 4111111111111112, счёт 40817810099910004312",
        ],
    );
}
