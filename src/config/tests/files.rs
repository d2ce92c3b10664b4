use secrecy::ExposeSecret;

use crate::config::Config;

const SERVER: &str = "tools_dir: tools\ntokens: [{ name: a, role: admin, token_env: SIGNOFF_FIXTURE_TOKEN }]\n";
const ENV: &str = "# Токен\nSIGNOFF_FIXTURE_TOKEN=hidden ";
const TOOL: &str = "kind: http\nlimit: .inf\nreplies: { 200: ok }\napproval:\n  title: Возврат\n";

fn load(files: &[(&str, &[u8])]) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let clean = [("server.yaml", SERVER.as_bytes()), (".env", ENV.as_bytes()), ("tools/refund.yaml", TOOL.as_bytes())];
    for (name, bytes) in clean.iter().chain(files) {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    Config::load(Some(&folder.path().join("server.yaml"))).map_err(|fault| fault.to_string())
}

#[test]
fn files_load_however_they_were_saved() {
    let ways: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.replace('\n', "\r").into(),
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for save in ways {
        let files = [("server.yaml", &save(SERVER)[..]), (".env", &save(ENV)), ("tools/refund.yaml", &save(TOOL))];
        let config = load(&files).unwrap();
        assert_eq!(config.tokens[0].value.expose_secret(), "hidden");
        assert_eq!(config.policies.tools()[0].policy.title.as_deref(), Some("Возврат"));
    }
}

#[test]
fn an_empty_config_is_the_defaults_and_a_missing_one_is_an_error() {
    for empty in ["", "\n", "# nothing yet\n", "---\n", "tokens:\ntools:\napproval:\n  operator_notify:\n"] {
        assert!(load(&[("server.yaml", empty.as_bytes())]).unwrap().policies.gates_everything());
    }
    let fault = Config::load(Some("no/such.yaml".as_ref())).unwrap_err().to_string();
    assert!(fault.starts_with("no/such.yaml: cannot be read"), "{fault}");
}

#[test]
fn a_tool_file_is_named_by_its_key_its_file_or_its_folder() {
    let config = load(&[
        ("tools/a/x.yml", b"name: wipe\napproval:"),
        ("tools/pay/tool.yaml", b"approval: { required: true }"),
        ("tools/search.yaml", b"description: has no policy"),
        ("tools/.copy/refund.yaml", b"approval:"),
        ("tools/send.YAML", b"kind: human_approval\nprompt: Send?"),
    ]);
    let policies = config.unwrap().policies;
    assert_eq!(policies.tools().iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["wipe", "pay", "refund", "send"]);
}

#[test]
fn a_fault_names_its_file_and_line() {
    for (name, bytes, expected) in [
        ("tools/pay.yaml", &b"url: x\naproval:"[..], "pay.yaml:2: aproval is an unknown key; did you mean approval?"),
        ("tools/pay.yaml", b"approval:\n  rol: x", "pay.yaml:2: approval.rol is an unknown key"),
        ("tools/pay.yaml", b"kind: human-approval", "did you mean human_approval?"),
        ("tools/pay.yaml", "approval:\n\u{a0}\u{a0}role: x".as_bytes(), "pay.yaml:2: role has a no-break space"),
        ("tools/refund.yaml", b"", "refund.yaml:1: the file is empty"),
        ("tools/refund.yml", b"approval:", "repeats the tool refund"),
        ("tools/pay.yaml", b"approval:\n  title: \xc2\xee\xe7", "pay.yaml:2: this is not UTF-8"),
        (".env", b"\xff\xfeA\0=\x001\0\n\0B=2\n", ".env: begins in UTF-16 and ends in another encoding"),
        (".env", b"A=1\nSIGNOFF_FIXTURE_TOKEN=hidden value\n", ".env:2: this line cannot be read"),
        (".env", b"SIGNOFF_FIXTURE_TOKEN=a$hidden9\n", "has a `$` that names no variable"),
        (".env", b"SIGNOFF_FIXTURE_TOKEN=\n", "SIGNOFF_FIXTURE_TOKEN, which is empty"),
    ] {
        let fault = load(&[(name, bytes)]).unwrap_err();
        assert!(fault.contains(expected) && !fault.contains("hidden"), "{fault}");
    }
}

#[test]
fn a_policy_that_would_be_missed_gets_a_warning() {
    let files = [("tools/a.yaml", &b"approval:\nrole: finance"[..]), ("tools/b.yaml.txt", b"")];
    let config = load(&files).unwrap();
    for expected in ["a.yaml:2: role is ignored", "b.yaml.txt: is not read"] {
        assert!(config.warnings.iter().any(|warning| warning.contains(expected)), "{:?}", config.warnings);
    }
}

#[test]
fn the_environment_comes_before_the_file() {
    let server = b"database_url_env: PATH";
    for file in [&b"PATH=from-file"[..], b"not a line of ours"] {
        let config = load(&[("server.yaml", server), (".env", file)]).unwrap();
        assert_eq!(config.database_url.unwrap().expose_secret(), std::env::var("PATH").unwrap());
    }
}

#[test]
fn a_dollar_sign_that_loses_nothing_is_taken() {
    for value in ["'a$b'", r#""a\$b""#, "${OWN_PART}b # costs $5"] {
        let file = format!("THEIRS=$unset\nOWN_PART='a$'\nSIGNOFF_FIXTURE_TOKEN={value}");
        assert_eq!(load(&[(".env", file.as_bytes())]).unwrap().tokens[0].value.expose_secret(), "a$b");
    }
}
