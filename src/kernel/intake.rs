//! Checks a call, finds its policy and masks its secrets. Nothing unmasked gets past here.

use serde_json::json;

use super::{Caller, Error, Kernel, Result};
use crate::approval::{AuthorizationMode, Call, Context, ContextPolicy, OperatingPolicy, Payload, Policy, Ruling};
use crate::payload::{Json, Mask};
use crate::store::Keys;

const LONGEST_LABEL: usize = 256;
const TURNS_TO_SUM_UP: usize = 20;

/// A call that is ready to be stored.
#[derive(Clone)]
pub(super) struct Intake {
    pub token: String,
    pub call: Call,
    pub policy: Policy,
    pub ruling: Ruling,
    pub title: Option<String>,
    pub digest: String,
    pub keys: Keys,
    /// The masked dialogue, where it is to be summed up. It is never stored.
    pub dialogue: Option<Context>,
}

impl Kernel {
    /// `None` for a call of the gate that needs no approval.
    pub(super) fn intake(&self, agent: &Caller, mut call: Call, gate: bool) -> Result<Option<Intake>> {
        agent.require_agent()?;
        let settings = self.settings();
        check_fields(&mut call, gate)?;
        choose_template(&mut call, agent)?;
        check_delegation(&call, &settings.config.operating)?;
        let mut details = parse_details(&call.details)?;
        let resolution = settings.config.policies.resolve(&call, gate);
        if gate && !resolution.required {
            return Ok(None);
        }
        let mut policy = resolution.policy;
        policy.question |= call.tool == Call::ASK;
        if policy.question && call.timeout_secs.is_some_and(|secs| secs > Policy::LONGEST_SECS) {
            return Err(Error::invalid("timeout_secs", format!("at most {} (30 days)", Policy::LONGEST_SECS)));
        }
        call.action = call.action.take().or_else(|| policy.prompt.clone());

        let digest = self.0.digests.digest(&call.tool, &details);
        let keys = self.keys(agent, &call, &details, &digest, &policy, gate);
        let mask = Mask { redact: &policy.redact, reveal: &policy.reveal };
        let hidden = mask.json(&mut details);
        let mask_words = |text: &mut String| {
            hidden.mask_in(text);
            mask.dialogue(text);
        };
        let to_sum_up = ContextPolicy { user_request: true, recent_turns: TURNS_TO_SUM_UP, summary: true };
        let dialogue = call.context.as_ref().filter(|_| policy.context.summary && settings.config.llm.is_some());
        let dialogue = dialogue.and_then(|context| masked_context(context.clone(), to_sum_up, &mask_words));
        mask_call(&mut call, &details, &mask)?;
        [&mut call.action, &mut call.reason].into_iter().flatten().for_each(mask_words);
        call.context = call.context.take().and_then(|context| masked_context(context, policy.context, &mask_words));
        let title = policy.title.as_ref().and_then(|title| crate::card::title(title, &call, &details));
        let (token, ruling) = (agent.name.clone(), resolution.ruling);
        Ok(Some(Intake { token, call, policy, ruling, title, digest, keys, dialogue }))
    }

    fn keys(&self, agent: &Caller, call: &Call, details: &Json, digest: &str, policy: &Policy, gate: bool) -> Keys {
        let key =
            |purpose: &str, parts: serde_json::Value| self.0.digests.digest(purpose, &Json::String(parts.to_string()));
        let circumstances = || {
            let who = json!([agent.name, call.session_id, call.user_id, call.origin, call.tenant_id, call.template]);
            let delegation = json!([
                call.authorization_mode,
                call.delegated_principal_id,
                call.delegated_scope,
                call.parent_agent_id
            ]);
            let sandbox = call.sandbox_context.as_ref().and_then(|sandbox| Json::parse(sandbox).ok());
            let tightening = json!([call.severity, call.approver, call.required_role]);
            json!([who, delegation, sandbox.map(|sandbox| self.0.digests.digest("", &sandbox)), policy, tightening])
        };
        // What a question asks is in its text, which the digest does not cover.
        let question = call.action.as_ref().filter(|_| policy.question);
        let repeat =
            idempotency_key(call, details).map(|own| key("repeat", json!([agent.name, call.tool.to_lowercase(), own])));
        // A key that joined another's request would be on no card and no record, and its retry would ask anew.
        let intent = repeat.as_deref().unwrap_or("join");
        Keys {
            // A retry may bring another timeout, but one that rules out consent by silence must not get it by joining.
            join: gate.then(|| key(intent, json!([digest, question, policy.on_timeout_for(call), circumstances()]))),
            allowance: policy
                .allow_for_secs
                .map(|_| key("allowance", json!([call.tool, call.agent_id, circumstances()]))),
            repeat,
        }
    }
}

/// No arguments and `null` are both an empty object.
pub(super) fn parse_details(details: &Payload) -> Result<Json> {
    match Json::parse(details).map_err(|invalid| Error::invalid("details", invalid))? {
        Json::Null => Ok(Json::Object(Vec::new())),
        details => Ok(details),
    }
}

fn idempotency_key<'a>(call: &'a Call, details: &'a Json) -> Option<&'a str> {
    call.idempotency_key.as_deref().or(match details.get("idempotency_key") {
        Some(Json::String(key) | Json::Number(key)) if !key.is_empty() => Some(key),
        _ => None,
    })
}

/// Ids and names are short single lines; an empty one is the same as none.
pub(super) fn check_label(field: &str, label: &mut Option<String>) -> Result<()> {
    label.take_if(|text| text.trim().is_empty());
    match label {
        Some(text) if text.chars().count() > LONGEST_LABEL => {
            Err(Error::invalid(field, format!("at most {LONGEST_LABEL} characters")))
        }
        Some(text) if text.contains(char::is_control) => {
            Err(Error::invalid(field, "must not hold line breaks or control characters"))
        }
        _ => Ok(()),
    }
}

fn check_fields(call: &mut Call, gate: bool) -> Result<()> {
    let mut tool = Some(call.tool.trim().to_owned());
    let labels = [
        ("tool", &mut tool),
        ("idempotency_key", &mut call.idempotency_key),
        ("template", &mut call.template),
        ("session_id", &mut call.session_id),
        ("user_id", &mut call.user_id),
        ("trace_id", &mut call.trace_id),
        ("agent_id", &mut call.agent_id),
        ("tenant_id", &mut call.tenant_id),
        ("delegated_principal_id", &mut call.delegated_principal_id),
        ("delegated_scope", &mut call.delegated_scope),
        ("parent_agent_id", &mut call.parent_agent_id),
        ("capability_session_id", &mut call.capability_session_id),
        ("external_id", &mut call.external_id),
        ("call_id", &mut call.call_id),
    ];
    labels.into_iter().try_for_each(|(field, label)| check_label(field, label))?;
    call.tool = tool.ok_or_else(|| Error::invalid("tool", "must not be empty"))?;
    call.action.take_if(|action| action.trim().is_empty());

    if call.call_id.is_some() && !gate {
        return Err(Error::invalid("call_id", "belongs to POST /v1/gate or to a claim"));
    }
    if call.timeout_secs == Some(0) {
        return Err(Error::invalid("timeout_secs", "must be at least 1"));
    }
    if let Some(pid) = &call.pid {
        let Ok(Json::String(text) | Json::Number(text)) = Json::parse(pid) else {
            return Err(Error::invalid("pid", "must be a string or a number"));
        };
        check_label("pid", &mut Some(text))?;
    }
    call.end_user()
        .cloned()
        .map(|user| user.person())
        .transpose()
        .map_err(|problem| Error::invalid("origin.user", problem))?;
    Ok(())
}

fn choose_template(call: &mut Call, agent: &Caller) -> Result<()> {
    let Some(own) = &agent.scope.0 else { return Ok(()) };
    match (&call.template, own.as_slice()) {
        (None, [only]) => call.template = Some(only.clone()),
        (None, _) => return Err(Error::invalid("template", format!("name one of this token's: {}", own.join(", ")))),
        (Some(template), _) if !own.contains(template) => {
            return Err(Error::Forbidden("template: this token may not use it"));
        }
        (Some(_), _) => {}
    }
    Ok(())
}

fn check_delegation(call: &Call, operating: &OperatingPolicy) -> Result<()> {
    if !call.is_delegated() {
        return Ok(());
    }
    let required = |field, by_key: Option<&str>| match (by_key, &call.parent_agent_id) {
        (Some(key), _) => Err(Error::invalid(field, format!("is required by approvals.delegated_authorization.{key}"))),
        (None, Some(_)) => Err(Error::invalid(
            field,
            "is required: a subagent inherits no delegation (subagent_inheritance: explicit_only)",
        )),
        (None, None) => Ok(()),
    };
    if call.authorization_mode == Some(AuthorizationMode::PlatformOwned) {
        return Err(Error::invalid(
            "authorization_mode",
            "platform_owned cannot have a delegated principal or scope; use user_delegated",
        ));
    }
    if call.delegated_principal_id.is_none() {
        required("delegated_principal_id", operating.require_principal_binding.then_some("require_principal_binding"))?;
    }
    if call.delegated_scope.is_none() {
        required("delegated_scope", operating.require_scope_visibility.then_some("require_scope_visibility"))?;
    }
    if operating.require_principal_binding && call.user_id.is_some() && call.user_id != call.delegated_principal_id {
        let problem =
            "must be the request's own principal_id, by approvals.delegated_authorization.require_principal_binding";
        return Err(Error::invalid("delegated_principal_id", problem));
    }
    Ok(())
}

fn mask_call(call: &mut Call, masked_details: &Json, mask: &Mask) -> Result<()> {
    call.details = masked_details.to_payload();
    call.idempotency_key = idempotency_key(call, masked_details).map(str::to_owned);
    if let Some(sandbox) = &mut call.sandbox_context {
        let mut parsed = Json::parse(sandbox).map_err(|invalid| Error::invalid("sandbox_context", invalid))?;
        mask.json(&mut parsed);
        *sandbox = parsed.to_payload();
    }
    Ok(())
}

/// Keeps only what the policy shows, so that the rest of a dialogue is never stored.
fn masked_context(mut context: Context, shown: ContextPolicy, mask: &dyn Fn(&mut String)) -> Option<Context> {
    context.messages.iter_mut().for_each(|turn| turn.role = turn.role.trim().to_lowercase());
    context.messages.retain(|turn| matches!(turn.role.as_str(), "user" | "assistant") && !turn.content.is_empty());
    let last_request = context.messages.iter().rfind(|turn| turn.role == "user").map(|turn| turn.content.clone());
    context.user_request = context.user_request.or(last_request).filter(|_| shown.user_request);
    context.summary.take_if(|summary| summary.trim().is_empty());
    context.messages.drain(..context.messages.len().saturating_sub(shown.recent_turns));
    let Context { user_request, summary, messages } = &mut context;
    let turns = messages.iter_mut().map(|turn| &mut turn.content);
    [user_request, summary].into_iter().flatten().chain(turns).for_each(mask);
    Some(context).filter(|kept| *kept != Context::default())
}
