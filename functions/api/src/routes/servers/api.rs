//! APIs: an OpenAPI document, or a Lambda function with declared tools.

use async_trait::async_trait;
use oa_domain::resource::{ApiRequest, Kind};
use oa_domain::tool::{ApiSource, DeclaredTool, Document, Endpoint, ToolServer};
use oa_domain::{Bound, TeamId};
use url::Url;

use super::{Common, Listed, ServerKind, lambda, load, openapi};
use crate::prelude::*;
use crate::reply::Download;

pub struct Apis;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Api")]
pub struct ApiView {
    #[serde(flatten)]
    common: Common,
    openapi: Option<Document>,
    /// As it was given.
    base_url: Option<String>,
    /// Where its requests go.
    url: Option<String>,
    description: String,
    lambda: Option<String>,
    /// As they were declared, for a function.
    tools: Vec<DeclaredTool>,
}

#[async_trait]
impl ServerKind for Apis {
    const KIND: Kind = Kind::Api;
    type Request = ApiRequest;
    type View = ApiView;

    fn name(request: &ApiRequest) -> &Name {
        &request.name
    }

    fn view(common: Common, ToolServer { endpoint, api, .. }: ToolServer) -> ApiView {
        let url = endpoint.url().map(Url::to_string);
        let lambda = if let Endpoint::Lambda { arn } = endpoint { Some(arn) } else { None };
        let view = ApiView {
            common,
            openapi: None,
            base_url: None,
            url,
            description: String::new(),
            lambda,
            tools: Vec::new(),
        };
        match api {
            Some(ApiSource::OpenApi { document, base_url, description, .. }) => {
                ApiView { openapi: Some(document), base_url, description, ..view }
            }
            Some(ApiSource::Declared(tools)) => ApiView { tools, ..view },
            None => view,
        }
    }

    async fn define(
        api: &Api,
        caller: &Caller,
        bound: &Bound,
        request: &ApiRequest,
        old: Option<&ToolServer>,
    ) -> Result<Listed> {
        match (&request.openapi, &request.lambda) {
            (Some(document), None) if request.tools.is_empty() => {
                openapi::define(api, caller, bound.id, document, request, old).await
            }
            (None, Some(arn)) => lambda::define(api, caller, bound.id, arn, request).await,
            _ => Err(Problem::invalid("give either `openapi`, or `lambda` and `tools`").into()),
        }
    }

    async fn discover(api: &Api, team: TeamId, bound: &Bound, old: &ToolServer) -> Result<Listed> {
        openapi::discover(api, team, bound.id, old).await
    }
}

pub fn document_route() -> Route {
    Route::get("/teams/{team}/apis/{name}/document", Member, document)
        .named("get_api_document", "Download the OpenAPI document that was uploaded for an API")
}

async fn document(State(api): State<Api>, caller: Caller, Path(name): Path<Name>) -> Result<Download> {
    let server = load::<Apis>(&api, &caller, &name).await?.value;
    let Some(ApiSource::OpenApi { document: Document::Stored { sha256 }, .. }) = &server.body.api else {
        return Err(ProblemCode::NotFound
            .because(format!("the API `{name}` has no uploaded document"))
            .into());
    };
    api.blob_of(caller.team.id, &server, sha256).await.map(Download)
}
