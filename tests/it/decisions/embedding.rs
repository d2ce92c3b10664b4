//! `Kernel::execute_tool`.

use signoff::approval::{Call, Payload, ResultStatus, Scope};
use signoff::config::{Config, TokenRole};
use signoff::kernel::{Caller, Execution, GateStatus, Kernel, Resolution};

use super::*;
use crate::support::eventually;

#[tokio::test]
async fn a_closure_runs_only_after_its_claim_and_its_result_is_recorded() {
    let folder = tempfile::tempdir().unwrap();
    let yaml = "approval: { required_tools: [refund] }\ntokens: [{ name: anna, role: operator, token_env: ANNA }]";
    let config = Config::parse(yaml, folder.path(), &|_| Some("anna-secret".into())).unwrap();
    let (kernel, _) = Kernel::open(config, Clock::default()).await.unwrap();
    let (agent, anna) = (Caller::agent("shop"), Caller::of_token("anna", TokenRole::Operator, Scope::default(), false));

    let ungated = kernel.execute_tool(&agent, Call::new("search", Payload::default()), async |_| anyhow::Ok(1)).await;
    assert!(matches!(ungated, Ok(Execution::Ran(Ok(1)))));

    for (approved, returned, recorded) in [
        (true, Ok(()), Some((ResultStatus::Success, None))),
        (true, Err("bank is down"), Some((ResultStatus::Failure, Some("bank is down".to_owned())))),
        (false, Ok(()), None),
    ] {
        let tool = async |details: Payload| {
            let newest = kernel.list_approvals(&anna, Default::default(), None, 1).await.unwrap().items.remove(0);
            assert!(newest.approval.state.claim.is_some() && details.as_str().contains("hunter22"));
            returned
        };
        let call = Call::new("refund", r#"{"password": "hunter22"}"#.parse().unwrap());
        let (execution, id) = tokio::join!(kernel.execute_tool(&agent, call, tool), async {
            let open = async || kernel.list_pending_approvals(&anna, None, 1).await.unwrap().items.pop();
            let id = eventually("the request", open).await.approval.request.id.clone();
            kernel.resolve_approval(&anna, &id, Resolution { approved, ..Resolution::default() }).await.unwrap();
            id
        });
        match execution.unwrap() {
            Execution::Ran(result) => assert_eq!((approved, result), (true, returned)),
            Execution::NotAllowed(answer) => assert_eq!((approved, answer.status), (false, GateStatus::Denied)),
        }
        let outcome = kernel.approval(&agent, &id).await.unwrap().approval.state.outcome;
        assert_eq!(outcome.map(|outcome| (outcome.result_status, outcome.failure_reason)), recorded);
    }
}
