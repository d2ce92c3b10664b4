use signoff_channels::Service;

use super::*;
use crate::support::Bot;

const GREEDY: [&str; 5] = [
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    "{% set all = namespace(text='x') %}{% for a in range(60) %}{% set all.text = all.text ~ all.text %}{% endfor %}",
    "{{ 'x' * 99000000 ~ 'y' * 99000000 }}",
    "{% set text = 'x' * 1000000 %}{% for a in range(9999) %}{{ text }}{% endfor %}",
    "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}",
];

#[tokio::test]
async fn a_template_that_loops_or_swells_gives_way_to_the_default() {
    for greedy in GREEDY {
        let bot = Bot::start(Service::Telegram).await;
        let (chat, template) = (bot.private(1), json!(format!("mine {greedy}")));
        let yaml = format!(
            "templates_dir: cards\napproval: {{ operator_notify: [{}], context_template: {template} }}\n\
             tools: [{{ name: refund, approval: {{ title: {template} }} }}]",
            bot.entry(Some(&chat), "")
        );
        let home = Setup::new(yaml).bot(&bot).unstarted().await;
        std::fs::create_dir(home.path("cards")).unwrap();
        std::fs::write(home.path("cards/card.j2"), template.as_str().unwrap()).unwrap();
        let daemon = Confined::start_by(home, "exec").await;

        let call = json!({"tool": "refund", "action": "Refund order 7", "context": {"user_request": "My money back"}});
        let card = chat.card(&daemon.api("agent").ask(call).await).await.text;
        assert!(card.contains("Refund order 7") && card.contains("My money back") && !card.contains("mine"), "{card}");
        assert!(daemon.home.log().contains("a card template failed"), "{greedy}");
        assert_serves(&daemon.api("agent")).await;
    }
}
