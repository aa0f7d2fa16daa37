//! An authorization server whose refresh tokens rotate, an MCP server that it protects, and a browser.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use parking_lot::{Mutex, MutexGuard};
use sha2::{Digest, Sha256};
use url::Url;

use super::*;

pub const CLIENT: &str = "the-machine";
pub const CLIENT_SECRET: &str = "secret-Jw72hXp0";
/// Begins every access token and refresh token.
pub const ISSUED: &str = "issued-Vq83nTz5";

type Fields = BTreeMap<String, String>;

#[derive(Clone)]
struct Grant {
    account: String,
    resource: String,
    scope: String,
}

#[derive(Default)]
pub struct Books {
    /// Each rule that oa broke.
    pub faults: Vec<String>,
    /// The `grant_type` of each request for a token.
    pub requests: Vec<String>,
    /// The account and text of each call that the MCP server took.
    pub calls: Vec<(String, String)>,
    pub lacks_pkce: bool,
    /// Given to each refresh, in place of a token.
    pub refresh_reply: Option<(StatusCode, Value)>,
    pub gives_no_refresh_token: bool,
    /// Holds the reply to a refresh, whose token is spent already.
    pub refresh_gate: Option<Gate>,
    count: usize,
    /// The redirect URIs of each client.
    clients: BTreeMap<String, Value>,
    codes: BTreeMap<String, (Grant, Fields)>,
    access: BTreeMap<String, Grant>,
    refresh: BTreeMap<String, Grant>,
    spent: BTreeSet<String>,
}

pub struct Authority {
    pub site: Site,
    /// Has `echo`, and `wipe`, which needs the scope `write`.
    pub mcp: Mcp,
    books: Arc<Mutex<Books>>,
}

impl Authority {
    pub async fn start() -> Self {
        let books = Arc::new(Mutex::new(Books::default()));
        let (for_site, for_mcp) = (books.clone(), books.clone());
        let site = Site::start_async(move |hit| {
            let mut books = for_site.lock();
            let is_a_refresh = fields(&hit.body).get("grant_type").is_some_and(|it| it == "refresh_token");
            let (reply, gate) = (books.serve(&hit), books.refresh_gate.clone().filter(|_| is_a_refresh));
            async move {
                if let Some(gate) = gate {
                    gate.pass().await;
                }
                reply
            }
        });
        let site = site.await;
        let issuer = site.url.clone();
        let mcp = Mcp::builder().echo().tool("wipe", |_| McpReply::text("wiped"));
        let mcp = mcp.intercept(move |hit| for_mcp.lock().guard(hit, &issuer)).start().await;
        Self { site, mcp, books }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    /// An access token that no sign-in gave.
    pub fn token_of(&self, account: &str) -> String {
        let grant = Grant { account: account.into(), resource: self.mcp.url.clone(), scope: "read".into() };
        text(&self.books().issue(grant, false)["access_token"]).into()
    }

    pub fn expire_access_tokens(&self) {
        self.books().access.clear();
    }

    pub fn revoke_everything(&self) {
        self.expire_access_tokens();
        self.books().refresh.clear();
    }

    pub fn requests_for(&self, grant_type: &str) -> usize {
        self.books().requests.iter().filter(|it| *it == grant_type).count()
    }

    /// Whom each call was made as.
    pub fn callers(&self) -> Vec<String> {
        self.books().calls.iter().map(|(account, _)| account.clone()).collect()
    }

    #[track_caller]
    pub fn assert_no_faults(&self) {
        assert_eq!(self.books().faults, [""; 0]);
    }

    /// Opens a sign-in link and consents as `account`. Gives the query for oa's callback.
    pub async fn consent(&self, link: &Value, account: &str) -> String {
        assert!(text(link).starts_with(&self.site.url), "{link}");
        let location = redirect_of(&format!("{}&account={account}", text(link))).await;
        let callback = Url::parse(&location.expect("the link was refused")).unwrap();
        assert!(callback.path().ends_with("/oauth/callback"), "{callback}");
        callback.query().unwrap().into()
    }

    /// All that a browser does with a sign-in link. Gives the one-time code that it ends with.
    pub async fn code_for(&self, api: &Api, link: &Value, account: &str) -> String {
        let landing = come_back(api, &self.consent(link, account).await).await.expect("the callback refused");
        query_of(&landing).remove("code").unwrap_or_else(|| panic!("no code in {landing}"))
    }

    /// Completes the sign-in that a user's run waits for.
    pub async fn sign_in(&self, user: &Team, run: &Value, account: &str) {
        let wait = user.waiting_for(run, "sign_in").await;
        let code = self.code_for(user, &wait["url"], account).await;
        assert_eq!(user.resolve(&wait, json!({"code": code})).await.expect(200)["status"], "answered");
    }

    /// Signs the team in to the server or API at `path`, and gives it.
    pub async fn log_in(&self, editor: &Team, path: &str, account: &str) -> Value {
        let login = editor.post(&format!("{path}/login"), json!({})).await.expect(200);
        let code = self.code_for(editor, &login["url"], account).await;
        editor.post(&format!("{path}/login/complete"), json!({"code": code})).await.expect(200)
    }
}

/// Where oa's callback sends the browser, if anywhere.
pub async fn come_back(api: &Api, query: &str) -> Option<String> {
    redirect_of(&format!("{}/oauth/callback?{query}", api.server())).await
}

pub fn query_of(url: &str) -> Fields {
    fields(url.rsplit('?').next().unwrap().as_bytes())
}

async fn redirect_of(url: &str) -> Option<String> {
    let mut browser = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    if !url.starts_with("https:") {
        browser = browser.tls_certs_only([]);
    }
    let reply = browser.build().unwrap().get(url).send().await.unwrap();
    Some(reply.headers().get("location")?.to_str().unwrap().into())
}

fn fields(form: &[u8]) -> Fields {
    url::form_urlencoded::parse(form).into_owned().collect()
}

fn field<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).map_or("", String::as_str)
}

fn refusal(error: &str) -> Response {
    (StatusCode::BAD_REQUEST, Json(json!({"error": error}))).into_response()
}

impl Books {
    fn serve(&mut self, hit: &Hit) -> Response {
        let issuer = format!("http://{}", hit.header("host"));
        let reply = match hit.uri.path() {
            "/.well-known/oauth-authorization-server" => Ok(Json(self.metadata(&issuer)).into_response()),
            "/register" => Ok(self.register(hit.json())),
            "/authorize" => self.authorize(fields(hit.uri.query().unwrap_or_default().as_bytes()), &issuer),
            "/token" => self.token(hit),
            _ => Ok(StatusCode::NOT_FOUND.into_response()),
        };
        reply.unwrap_or_else(|fault| {
            self.faults.push(format!("{}: {fault}", hit.uri.path()));
            refusal("invalid_grant")
        })
    }

    fn metadata(&self, issuer: &str) -> Value {
        let metadata = json!({
            "issuer": issuer,
            "authorization_endpoint": format!("{issuer}/authorize"),
            "token_endpoint": format!("{issuer}/token"),
            "registration_endpoint": format!("{issuer}/register"),
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_basic", "client_secret_post"],
            "authorization_response_iss_parameter_supported": true,
        });
        if self.lacks_pkce {
            metadata
        } else {
            with(metadata, json!({"code_challenge_methods_supported": ["S256"]}))
        }
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.count += 1;
        format!("{prefix}-{:04}", self.count)
    }

    fn register(&mut self, client: Value) -> Response {
        let id = self.fresh("client");
        self.clients.insert(id.clone(), client["redirect_uris"].clone());
        (StatusCode::CREATED, Json(with(client, json!({"client_id": id})))).into_response()
    }

    fn authorize(&mut self, query: Fields, issuer: &str) -> Result<Response, &'static str> {
        let given = |name: &str| field(&query, name).to_owned();
        let registered = self.clients.get(&given("client_id")).and_then(Value::as_array);
        if given("client_id") != CLIENT
            && !registered.is_some_and(|all| all.contains(&given("redirect_uri").into()))
        {
            return Err("the client did not register this redirect_uri");
        }
        if given("code_challenge_method") != "S256" || given("state").is_empty() {
            return Err("there is no S256 challenge, or no state");
        }
        let grant = Grant { account: given("account"), resource: given("resource"), scope: given("scope") };
        let (code, mut back) = (self.fresh("grant"), Url::parse(&given("redirect_uri")).unwrap());
        let outcome =
            if grant.account.is_empty() { ("error", "access_denied") } else { ("code", code.as_str()) };
        back.query_pairs_mut().extend_pairs([outcome, ("state", field(&query, "state")), ("iss", issuer)]);
        self.codes.insert(code, (grant, query));
        Ok(Redirect::to(back.as_str()).into_response())
    }

    fn token(&mut self, hit: &Hit) -> Result<Response, &'static str> {
        let form = fields(&hit.body);
        let given = |name: &str| field(&form, name).to_owned();
        self.requests.push(given("grant_type"));
        let grant = match given("grant_type").as_str() {
            "authorization_code" => {
                let (grant, asked) =
                    self.codes.remove(&given("code")).ok_or("the code is unknown or used")?;
                let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(given("code_verifier")));
                if challenge != field(&asked, "code_challenge")
                    || given("redirect_uri") != field(&asked, "redirect_uri")
                {
                    return Err("the verifier or redirect_uri is not that of the code");
                }
                grant
            }
            "refresh_token" => {
                if !self.spent.insert(given("refresh_token")) {
                    return Err("a refresh token was sent twice");
                }
                if let Some((status, body)) = self.refresh_reply.clone() {
                    return Ok((status, Json(body)).into_response());
                }
                let Some(grant) = self.refresh.remove(&given("refresh_token")) else {
                    return Ok(refusal("invalid_grant"));
                };
                grant
            }
            "client_credentials" => {
                let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{CLIENT}:{CLIENT_SECRET}")));
                if hit.header("authorization") != basic && given("client_secret") != CLIENT_SECRET {
                    return Ok(refusal("invalid_client"));
                }
                Grant { account: CLIENT.into(), resource: given("resource"), scope: given("scope") }
            }
            _ => return Err("the grant_type is unknown"),
        };
        if given("resource") != grant.resource {
            return Err("the resource is not that of the grant");
        }
        Ok(Json(self.issue(grant, given("grant_type") != "client_credentials")).into_response())
    }

    fn issue(&mut self, grant: Grant, can_refresh: bool) -> Value {
        let access = self.fresh(ISSUED);
        let mut reply = json!({"access_token": access, "token_type": "Bearer", "expires_in": 3_600});
        if can_refresh && !self.gives_no_refresh_token {
            let refresh = self.fresh(ISSUED);
            self.refresh.insert(refresh.clone(), grant.clone());
            reply["refresh_token"] = refresh.into();
        }
        self.access.insert(access, grant);
        reply
    }

    /// Whose token a request to an API has, if it is good.
    pub fn account_of(&self, hit: &Hit) -> Option<String> {
        Some(self.access.get(hit.header("authorization").strip_prefix("Bearer ")?)?.account.clone())
    }

    /// The MCP server's refusal, or its metadata.
    fn guard(&mut self, hit: &Hit, issuer: &str) -> Option<Response> {
        const METADATA: &str = "/.well-known/oauth-protected-resource";
        let origin = format!("http://{}", hit.header("host"));
        let resource = format!("{origin}/mcp");
        if hit.uri.path().starts_with(METADATA) {
            let metadata = json!({"resource": resource, "authorization_servers": [issuer], "scopes_supported": ["read"]});
            return Some(Json(metadata).into_response());
        }
        let challenge = |status: StatusCode, details: &str| {
            let challenge = format!(r#"Bearer {details}resource_metadata="{origin}{METADATA}/mcp""#);
            Some((status, [("www-authenticate", challenge)]).into_response())
        };
        let token = hit.header("authorization").strip_prefix("Bearer ").unwrap_or_default();
        let Some(grant) = self.access.get(token).cloned() else {
            return challenge(StatusCode::UNAUTHORIZED, "");
        };
        if grant.resource != resource {
            self.faults.push(format!("a token for {:?} was sent to {resource}", grant.resource));
            return challenge(StatusCode::UNAUTHORIZED, "");
        }
        let request = hit.json();
        if request["params"]["arguments"]["text"] == "forbidden" {
            return challenge(StatusCode::UNAUTHORIZED, "");
        }
        if request["params"]["name"] == "wipe" && !grant.scope.contains("write") {
            return challenge(StatusCode::FORBIDDEN, r#"error="insufficient_scope", scope="write", "#);
        }
        if request["method"] == "tools/call" {
            let words = request["params"]["arguments"]["text"].as_str().unwrap_or_default();
            self.calls.push((grant.account, words.into()));
        }
        None
    }
}
