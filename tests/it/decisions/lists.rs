use std::sync::Arc;

use signoff::approval::{Call, Scope};
use signoff::kernel::{Caller, Kernel};
use signoff::store::{AuditFilter, Filter};
use signoff::time::Time;

use super::*;

/// One field of every item, read two to a page.
async fn paged(api: &Api, path: &str, plural: &str, field: &str) -> Vec<String> {
    let (mut values, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let page = api.get(&format!("{path}limit=2&cursor={from}")).await.expect(200);
        assert!(each(&page[plural], field).len() <= 2);
        values.extend(each(&page[plural], field).into_iter().map(str::to_owned));
        cursor = page["next"].as_str().map(str::to_owned);
    }
    values
}

#[tokio::test]
async fn the_queue_and_the_log_are_filtered_and_paged() {
    let (daemon, clock) = start("").await;
    let anna = daemon.api("anna");
    for (index, tool) in ["a", "b", "c", "d", "e"].into_iter().enumerate() {
        let label = ["even", "o'dd"][index % 2];
        let call = json!({"tool": tool, "template": label, "trace_id": label, "session_id": label, "tenant_id": label, "agent_id": label});
        let request = daemon.api("agent").ask(call).await;
        if tool == "c" {
            anna.vote(&request, false).await.expect(200);
        }
        clock.advance(secs(60));
    }
    for (query, queue, log) in [
        ("", "abde", "abcccde"),
        ("status=all", "edcba", "abcccde"),
        ("status=denied", "c", "ccc"),
        ("tool=b", "b", "b"),
        ("template=even", "ae", "accce"),
        ("trace_id=o'dd", "bd", "bd"),
        ("session_id=even&status=all", "eca", "accce"),
        ("tenant_id=even&agent_id=o'dd", "", ""),
        ("since=2027-01-31T09:01:00Z&until=2027-01-31T09:04:00Z", "bd", "bcccd"),
    ] {
        assert_eq!(
            paged(&anna, &format!("/v1/approvals?{query}&"), "approvals", "tool").await.concat(),
            queue,
            "{query}"
        );
        assert_eq!(paged(&anna, &format!("/v1/audit?{query}&"), "events", "tool").await.concat(), log, "{query}");
    }
}

#[tokio::test]
async fn the_short_lists_are_paged_too() {
    let names = ["a", "b", "c"];
    let tools = names.map(|name| format!("{{ kind: human_approval, name: {name} }}")).join(", ");
    let (daemon, _) = start(&format!("tools: [{tools}]")).await;
    let root = daemon.api("root");
    for name in names {
        put_role(&daemon, name, json!("any"), &[]).await;
        root.post("/v1/people", json!({"name": name, "accounts": [format!("web:{name}")]})).await.expect(200);
    }
    for (path, plural) in [("/v1/approvals/roles?", "roles"), ("/v1/people?", "people"), ("/v1/tools?", "tools")] {
        assert_eq!(paged(&root, path, plural, "name").await, names);
    }
}

#[tokio::test]
async fn a_page_of_large_requests_is_cut_short_and_loses_none() {
    let (daemon, _) = start("").await;
    let call = json!({"tool": "a", "reason": " ".repeat(1_000_000)}).to_string();
    for _ in 0..12 {
        daemon.api("agent").ask(&call).await;
    }
    for (path, plural) in [("/v1/approvals", "approvals"), ("/v1/audit", "events")] {
        let first = daemon.api("anna").get(path).await.json;
        let rest = daemon.api("anna").get(&format!("{path}?cursor={}", first["next"].as_str().unwrap())).await.json;
        assert_eq!((each(&first[plural], "tool").len(), each(&rest[plural], "tool").len()), (9, 3));
    }
}

#[tokio::test]
async fn a_filter_misses_nothing_in_a_long_log_whose_clock_was_set_back() {
    let daemon = Setup::new("").unstarted().await;
    let (origin, agent) = ("2027-01-31T09:00:00Z".parse::<Time>().unwrap(), Caller::agent("shop"));
    let mut last = None::<Kernel>;
    let mut first_id = None;
    // Each run starts at this millisecond and lasts 100 s. The last step back is of half a second.
    for start in [300_000, 350_000, 120_000, 218_500] {
        drop(last.take());
        let clock = Clock::simulated(origin + Duration::from_millis(start));
        let kernel = daemon.open_kernel(&clock).await;
        for n in 0..100 {
            let tool = if first_id.is_none() {
                "first"
            } else if n < 3 {
                "rare"
            } else {
                "common"
            };
            let call = Call { template: Some(tool.into()), ..Call::new(tool, Default::default()) };
            let (made, _) = kernel.request_approval(&agent, call).await.unwrap();
            first_id.get_or_insert(made.approval.request.id.clone());
            clock.advance(secs(1));
        }
        last = Some(kernel);
    }
    let kernel = last.unwrap();
    kernel.cancel(&agent, &first_id.unwrap()).await.unwrap();
    let log = Arc::new(kernel.read(|db| db.log(&AuditFilter::default(), 0, 1000)).await.unwrap().items);
    assert_eq!(log.len(), 401);

    let tool = |name: &str| Filter { tool: Some(name.into()), ..Filter::default() };
    let filters = [
        (Filter::default(), &["first", "rare", "common"][..]),
        (tool("rare"), &["rare"]),
        (tool("common"), &["common"]),
        (tool("none"), &[]),
        (Filter { template: Some("common".into()), ..tool("rare") }, &[]),
        (Filter { scope: Scope(Some(vec!["rare".into(), "none".into()])), ..Filter::default() }, &["rare"]),
        // Its two events are further apart than the log is read for one page.
        (Filter { scope: Scope(Some(vec!["first".into()])), ..Filter::default() }, &["first"]),
    ];
    let at = |second: u64| Some(origin + secs(second));
    let periods = [(None, None), (at(351), None), (None, at(122)), (at(200), at(302)), (at(900), None), (None, at(1))];
    for (filter, tools) in filters {
        for (since, until) in periods {
            let (filter, log) = (filter.clone(), log.clone());
            let compare = kernel.read(move |db| {
                let expected = log.iter().filter(|(entry, approval)| {
                    tools.contains(&approval.as_ref().unwrap().request.call.tool.as_str())
                        && since.is_none_or(|since| entry.at >= since)
                        && until.is_none_or(|until| entry.at < until)
                });
                let expected: Vec<i64> = expected.map(|(entry, _)| entry.seq).collect();
                let limit = if tools.contains(&"common") { 40 } else { 1 };
                let (mut events, mut cursor) = (Vec::new(), Some(0));
                while let Some(after) = cursor {
                    let page = db.log(&AuditFilter { approvals: filter.clone(), since, until }, after, limit)?;
                    events.extend(page.items.iter().map(|(entry, _)| entry.seq));
                    cursor = page.next;
                }
                assert_eq!(events, expected, "{filter:?} {since:?} {until:?}");
                // But for the last event, each has the number of the request that it opened.
                let listed = db.list(&Filter { since, until, ..filter }, None, 1000)?.items;
                let numbers = listed.iter().rev().map(|approval| approval.number);
                assert!(numbers.eq(expected.into_iter().filter(|seq| *seq <= 400)), "{since:?} {until:?}");
                Ok(())
            });
            compare.await.unwrap();
        }
    }
}
