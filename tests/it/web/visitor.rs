use regex::Regex;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};

use crate::support::Daemon;

/// A browser that runs no script and follows no redirect.
pub struct Visitor {
    http: reqwest::Client,
    url: String,
    pub cookie: String,
    pub csrf: String,
}

pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
}

impl Visitor {
    pub fn new(daemon: &Daemon) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).pool_max_idle_per_host(0);
        let http = http.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { http, url: daemon.url(), cookie: String::new(), csrf: String::new() }
    }

    pub async fn signed_in(daemon: &Daemon, name: &str) -> Self {
        let mut visitor = Self::new(daemon);
        let answer = visitor.post("/sign-in", &[("token", &format!("{name}-secret"))]).await;
        visitor.keep(answer.expect(303)).await;
        visitor
    }

    /// Takes the session that this answer gives.
    pub async fn keep(&mut self, answer: Page) {
        self.cookie = answer.header("set-cookie").split(';').next().unwrap().to_owned();
        self.csrf = self.get("").await.expect(200).all(r#"name="csrf" value="(\w+)""#).remove(0);
    }

    /// `page` is what follows `/approvals`.
    pub fn request(&self, method: Method, page: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/approvals{page}", self.url));
        request.header("cookie", &self.cookie).header("accept-language", "en")
    }

    pub fn form(&self, page: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        self.request(Method::POST, page).form(&[fields, &[("csrf", &self.csrf)]].concat())
    }

    pub async fn get(&self, page: &str) -> Page {
        Page::of(self.request(Method::GET, page)).await
    }

    pub async fn post(&self, page: &str, fields: &[(&str, &str)]) -> Page {
        Page::of(self.form(page, fields).header("origin", &self.url)).await
    }
}

impl Page {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, html: String::from_utf8(response.bytes().await.unwrap().into()).unwrap() }
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// The first group of each match in the HTML.
    pub fn all(&self, pattern: &str) -> Vec<String> {
        Regex::new(pattern).unwrap().captures_iter(&self.html).map(|found| found[1].to_owned()).collect()
    }

    /// The ids of the requests in its list, in order.
    pub fn listed(&self) -> Vec<String> {
        self.all(r#"class="subject-title" href="[^"]*(apr_\w+)""#)
    }

    /// Without tags, and with single spaces.
    pub fn text(&self) -> String {
        let text = Regex::new("<[^>]*>").unwrap().replace_all(&self.html, " ");
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let entities =
            [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#x27;", "'"), ("&#x2f;", "/"), ("&amp;", "&")];
        entities.iter().fold(text, |text, (entity, letter)| text.replace(entity, letter))
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text().contains(words), "no {words:?} in: {}", self.text());
        self
    }
}
