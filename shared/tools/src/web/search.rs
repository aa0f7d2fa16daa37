//! Searching the web through the team's Brave, Tavily or SearXNG.

use dom_query::Document;
use oa_domain::limits::KIB;
use oa_domain::team::SearchKind;
use oa_domain::text::{clip, head};
use oa_domain::tool::ToolOutput;
use oa_net::{NetError, Request};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

const DEFAULT_RESULTS: usize = 5;
/// The most that Brave and Tavily give at once.
const MOST_RESULTS: usize = 20;
const SNIPPET_BYTES: usize = 2 * KIB;

pub struct Engine {
    pub kind: SearchKind,
    /// The service's base URL or its search endpoint. Only SearXNG needs one.
    pub url: Option<Url>,
    pub api_key: Option<SecretString>,
}

#[derive(Debug, thiserror::Error)]
enum SearchError {
    #[error(
        "this team has no search engine; an admin can set one up in the team's settings with \
         `search: {{kind: brave or tavily, api_key: KEY}}` or `search: {{kind: searxng, url: URL}}`"
    )]
    NotSetUp,
    #[error("the team's {0} search needs `search.{1}`, which an admin can set in the team's settings")]
    Incomplete(SearchKind, &'static str),
    #[error("the query is empty")]
    EmptyQuery,
    #[error(transparent)]
    Net(#[from] NetError),
    #[error("{kind} answered HTTP {status}{advice}: {said}")]
    Refused { kind: SearchKind, status: http::StatusCode, advice: &'static str, said: String },
    #[error("the answer is not {0} search results; check `search.url` in the team's settings")]
    Unreadable(SearchKind),
}

pub async fn search(
    net: &oa_net::Client,
    engine: Option<&Engine>,
    query: &str,
    limit: Option<usize>,
) -> ToolOutput {
    let limit = limit.unwrap_or(DEFAULT_RESULTS).clamp(1, MOST_RESULTS);
    let found = async { engine.ok_or(SearchError::NotSetUp)?.search(net, query.trim(), limit).await };
    found.await.map_or_else(ToolOutput::error, ToolOutput::text)
}

impl Engine {
    async fn search(&self, net: &oa_net::Client, query: &str, limit: usize) -> Result<String, SearchError> {
        if query.is_empty() {
            return Err(SearchError::EmptyQuery);
        }
        let reply = net.send(self.request(query, limit)?.header("accept", "application/json")).await?;
        let (kind, status) = (self.kind, reply.status());
        let body = reply.text().await?;
        if !status.is_success() {
            let advice = match (kind, status.as_u16()) {
                (SearchKind::Searxng, 403) => " (its settings.yml must list json under search.formats)",
                (_, 401 | 403) => " (check `search.api_key` in the team's settings)",
                _ => "",
            };
            let said = clip(&oa_net::scrub(&body, self.key()), 300).into_owned();
            return Err(SearchError::Refused { kind, status, advice, said });
        }
        let answer: Value = serde_json::from_str(&body).map_err(|_| SearchError::Unreadable(kind))?;
        Ok(oa_net::scrub(&list(kind, &answer, limit)?, self.key()))
    }

    fn key(&self) -> Option<&str> {
        self.api_key.as_ref().map(ExposeSecret::expose_secret)
    }

    fn request(&self, query: &str, limit: usize) -> Result<Request, SearchError> {
        let key = self.key().ok_or(SearchError::Incomplete(self.kind, "api_key"));
        Ok(match self.kind {
            SearchKind::Brave => {
                let mut url = self.endpoint("https://api.search.brave.com", "/res/v1/web/search")?;
                url.query_pairs_mut().append_pair("q", query).append_pair("count", &limit.to_string());
                Request::get(url).header("x-subscription-token", key?)
            }
            SearchKind::Tavily => Request::post(self.endpoint("https://api.tavily.com", "/search")?)
                .bearer(key?)
                .json(&json!({"query": query, "max_results": limit})),
            SearchKind::Searxng => {
                let mut url = self.endpoint("", "/search")?;
                url.query_pairs_mut().append_pair("q", query).append_pair("format", "json");
                // SearXNG has no keys, but a proxy in front of it may.
                key.into_iter().fold(Request::get(url), Request::bearer)
            }
        })
    }

    fn endpoint(&self, default: &str, path: &str) -> Result<Url, SearchError> {
        let base = self.url.clone().or_else(|| default.parse().ok());
        let mut url = base.ok_or(SearchError::Incomplete(self.kind, "url"))?;
        let given = url.path().trim_end_matches('/');
        if !given.ends_with("/search") {
            url.set_path(&format!("{given}{path}"));
        }
        Ok(url)
    }
}

fn list(kind: SearchKind, answer: &Value, limit: usize) -> Result<String, SearchError> {
    let (results, snippet) = match kind {
        // Brave leaves `web` out when it finds nothing.
        SearchKind::Brave if answer["type"] == "search" && answer["web"].is_null() => (&json!([]), ""),
        SearchKind::Brave => (&answer["web"]["results"], "description"),
        SearchKind::Tavily | SearchKind::Searxng => (&answer["results"], "content"),
    };
    let line = |value: &Value| {
        let text = head(value.as_str().unwrap_or_default(), SNIPPET_BYTES);
        // Only Brave's text is HTML, with the query's words in bold.
        let text = if kind == SearchKind::Brave { Document::fragment(text).text() } else { text.into() };
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let results = results.as_array().ok_or(SearchError::Unreadable(kind))?;
    let linked = results.iter().filter_map(|hit| Some((hit, hit["url"].as_str()?))).take(limit);
    let entries = Vec::from_iter(linked.zip(1..).map(|((hit, url), number)| {
        format!("{number}. {}\n{url}\n{}", line(&hit["title"]), line(&hit[snippet])).trim_end().to_owned()
    }));
    Ok(if entries.is_empty() { "No results.".into() } else { entries.join("\n\n") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finding_nothing_is_not_mistaken_for_a_wrong_service() {
        assert_eq!(list(SearchKind::Brave, &json!({"type": "search"}), 5).unwrap(), "No results.");
        assert_eq!(list(SearchKind::Tavily, &json!({"results": []}), 5).unwrap(), "No results.");
        assert!(list(SearchKind::Brave, &json!({"hello": 1}), 5).is_err());
    }

    #[test]
    fn a_url_may_name_the_service_or_its_endpoint() {
        for url in ["https://example.com/x", "https://example.com/x/", "https://example.com/x/search"] {
            let engine = Engine { kind: SearchKind::Searxng, url: url.parse().ok(), api_key: None };
            assert_eq!(engine.endpoint("", "/search").unwrap().as_str(), "https://example.com/x/search");
        }
    }
}
