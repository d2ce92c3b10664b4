//! A user's own templates.

use super::*;

fn with_file(name: &str, content: &str) -> Cards {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join(name), content).unwrap();
    Cards::new(Look { templates_dir: Some(dir.path().into()), ..look("ru") }).unwrap()
}

fn refund_card(cards: &Cards) -> Card {
    let scene = Scene::refund(Policy::default());
    cards.card(scene.seen_by(Audience::Staff), Purpose::Card, Shown::Whole, &|text| text.to_string().len() < 4096)
}

#[test]
fn a_file_replaces_a_layout_or_single_words() {
    let card = refund_card(&with_file("card.j2", "Наш {{ request.code }}\r\n{% include 'details.j2' %}"));
    assert!(card.text.to_string().starts_with("Наш 4821\nИнструмент: refund\n• order: 7\n"), "{}", card.text);
    let card = refund_card(&with_file("ru.yaml", "button.approve: Согласовать"));
    assert_eq!([&card.buttons[0][0].label, &card.buttons[0][1].label], ["Согласовать", "❌ Отклонить"]);
}

#[test]
fn a_failing_file_gives_way_to_the_embedded_one() {
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    let too_long = "{% if dialogue %}{{ 'x' * 5000 }}{% else %}{{ 1 // 0 }}{% endif %}";
    let layouts =
        ["{% if", "{{ say('nothing') }}", "{% include 'card.j2' %}", "{{ details.tool|safe }}", endless, too_long];
    let words = ["[", "tool: '{{'", "time.minutes: '%'"];
    let expected = refund_card(&cards("ru"));
    for (name, content) in layouts.map(|text| ("card.j2", text)).into_iter().chain(words.map(|text| ("ru.yaml", text)))
    {
        assert_eq!(refund_card(&with_file(name, content)), expected, "{content}");
    }
}

#[test]
fn no_filter_or_macro_turns_foreign_text_into_ours() {
    for layout in [
        "{{ details.tool|upper|lower|bold }}",
        "{{ say('tool') ~ details.tool }}",
        "{{ request.token ~ details.tool }}",
        "{% macro show(text) %}<{{ text }}>{% endmacro %}{{ show(details.tool) }}",
        "{% set kept %}{{ details.tool }}{% endset %}{{ kept|trim }}",
        "{{ [say('tool'), details.tool]|join(say('code')) }}",
        "{{ say('tool')|replace('т', details.tool) }}",
        "{% set pattern %}%s{% endset %}{{ pattern|format(details.tool) }}",
        "{% autoescape false %}{{ details.tool }}{% endautoescape %}",
    ] {
        let text = refund_card(&with_file("card.j2", layout)).text;
        assert!(text.to_string().contains("refund") && !own_words(&text).contains("refund"), "{layout}: {text:?}");
    }
}

#[test]
fn a_missing_folder_is_an_error() {
    let dir = tempfile::tempdir().unwrap();
    let error = Cards::new(Look { templates_dir: Some(dir.path().join("absent")), ..look("ru") }).err().unwrap();
    assert!(error.to_string().contains("absent"));
}

#[test]
fn a_context_template_is_used_unless_it_fails() {
    let with = |template: &str| Cards::new(Look { context_template: Some(template.into()), ..look("ru") }).unwrap();
    let card = refund_card(&with("Клиент: {{ user_request }}{{ summary }}\nРеплик: {{ messages|length }}"));
    assert!(card.text.to_string().contains("\n  │ Клиент: Верните деньги за заказ №7\n  │ Реплик: 2\n"));
    assert!(!own_words(&card.text).contains("Клиент"));
    for template in ["", "{% if", "{{ nothing.here }}"] {
        assert_eq!(refund_card(&with(template)), refund_card(&cards("ru")), "{template}");
    }
}

#[test]
fn a_file_that_does_not_compile_is_named() {
    for (name, content) in [("card.j2", "{% if"), ("ru.yaml", "["), ("en.yaml", "tool: '{{'")] {
        assert!(with_file(name, content).fault().unwrap().starts_with(name), "{content}");
    }
    assert_eq!(with_file("ru.yaml", "tool: Средство").fault(), None);
}
