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
    for _ in 0..10 {
        daemon.api("agent").ask(&call).await;
    }
    for (path, plural) in [("/v1/approvals", "approvals"), ("/v1/audit", "events")] {
        let first = daemon.api("anna").get(path).await.json;
        let rest = daemon.api("anna").get(&format!("{path}?cursor={}", first["next"].as_str().unwrap())).await.json;
        assert_eq!((each(&first[plural], "tool").len(), each(&rest[plural], "tool").len()), (9, 1));
    }
}
