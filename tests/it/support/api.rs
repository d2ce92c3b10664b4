use reqwest::Method;
use serde_json::{Value, json};

/// The HTTP API as one token sees it.
#[derive(Clone)]
pub struct Api {
    pub http: reqwest::Client,
    pub url: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub text: String,
    /// Null unless the body is JSON.
    pub json: Value,
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    #[track_caller]
    pub fn expect_problem(self, status: u16, code: &str) -> Value {
        assert_eq!((self.status, self.json["code"].as_str()), (status, Some(code)), "{}", self.text);
        self.json
    }
}

impl Api {
    pub async fn send(&self, method: Method, path: &str, body: impl Into<reqwest::Body>) -> reqwest::Result<Reply> {
        let request = self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token);
        let response = request.header("content-type", "application/json").body(body).send().await?;
        let (status, text) = (response.status().as_u16(), response.text().await?);
        Ok(Reply { status, json: serde_json::from_str(&text).unwrap_or_default(), text })
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send(Method::GET, path, "").await.unwrap()
    }

    /// The body is JSON text, or a value that prints as JSON.
    pub async fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send(Method::POST, path, body.to_string()).await.unwrap()
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.send(Method::DELETE, path, "").await.unwrap()
    }

    /// Makes a new request and gives the approval.
    pub async fn ask(&self, call: impl ToString) -> Value {
        self.post("/v1/approvals", call).await.expect(201)
    }

    pub async fn vote(&self, approval: &Value, approved: bool) -> Reply {
        self.post(&Self::path(approval), json!({"approved": approved})).await
    }

    pub async fn current(&self, approval: &Value) -> Value {
        self.get(&Self::path(approval)).await.expect(200)
    }

    /// Waits for the request to close.
    pub async fn closed(&self, approval: &Value) -> Value {
        let closed = self.get(&format!("{}?wait=60", Self::path(approval))).await.expect(200);
        assert_ne!(closed["status"], "pending", "{closed}");
        closed
    }

    /// The request's rows in the audit log.
    pub async fn audit(&self, approval: &Value) -> Vec<Value> {
        let page = self.get(&format!("/v1/audit?request_id={}", approval["request_id"].as_str().unwrap())).await;
        page.expect(200)["events"].as_array().unwrap().clone()
    }

    pub fn path(approval: &Value) -> String {
        format!("/v1/approvals/{}", approval["request_id"].as_str().unwrap())
    }
}
